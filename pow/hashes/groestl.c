/* The state is a square of 8 x 8 bytes, column by column. */
#include "pow/hashes/groestl.h"

#include "pow/hashes/aes.h"
#include "pow/words.h"

enum { ROUNDS = 10, SIDE = 8, BLOCK = SIDE * SIDE, COUNT_SIZE = 8 };

typedef struct {
    uint8_t mask;         /* for every byte, in every round */
    uint8_t constant_row; /* takes the column's and the round's numbers */
    uint8_t shifts[SIDE]; /* of each row, to the left */
} permutation;

static const permutation p = {0x00, 0, {0, 1, 2, 3, 4, 5, 6, 7}};
static const permutation q = {0xff, 7, {1, 3, 5, 7, 0, 2, 4, 6}};

static void mix_column(const uint8_t in[SIDE], uint8_t out[SIDE]) {
    static const uint8_t factors[SIDE] = {2, 2, 3, 4, 5, 3, 5, 7};
    for (int row = 0; row < SIDE; row++) {
        uint32_t sum = 0;
        for (int bit = 2; bit >= 0; bit--) {
            sum = aes_twice(sum);
            for (int i = 0; i < SIDE; i++)
                sum ^= factors[i] >> bit & 1 ? in[(row + i) % SIDE] : 0;
        }
        out[row] = (uint8_t)sum;
    }
}

/* Adds the permutation of `input` to `sum`, which may be the same bytes. */
static void add_permuted(const permutation *kind, const uint8_t input[BLOCK], uint8_t sum[BLOCK]) {
    uint8_t state[BLOCK], shifted[BLOCK];
    memcpy(state, input, BLOCK);
    for (int round = 0; round < ROUNDS; round++) {
        for (int column = 0; column < SIDE; column++)
            state[SIDE * column + kind->constant_row] ^= (uint8_t)(column << 4 ^ round);
        for (int i = 0; i < BLOCK; i++)
            shifted[i] = aes_sbox[state[(i + SIDE * kind->shifts[i % SIDE]) % BLOCK] ^ kind->mask];
        for (int i = 0; i < BLOCK; i += SIDE)
            mix_column(shifted + i, state + i);
    }
    for (int i = 0; i < BLOCK; i++)
        sum[i] ^= state[i];
}

static void compress(uint8_t chain[BLOCK], const uint8_t *block) {
    uint8_t both[BLOCK];
    for (int i = 0; i < BLOCK; i++)
        both[i] = chain[i] ^ block[i];
    add_permuted(&p, both, chain);
    add_permuted(&q, block, chain);
}

void groestl256(const uint8_t *bytes, size_t size, uint8_t digest[32]) {
    uint8_t chain[BLOCK] = {[BLOCK - 2] = 1}; /* the digest's bits, big-endian */
    size_t blocks = (size + COUNT_SIZE) / BLOCK + 1;
    for (size_t at = 0; at < blocks * BLOCK; at += BLOCK) {
        uint8_t block[BLOCK];
        for (size_t i = 0; i < BLOCK; i++)
            block[i] = at + i < size ? bytes[at + i] : at + i == size ? 0x80 : 0;
        if (at / BLOCK == blocks - 1)
            store_be64(block + BLOCK - COUNT_SIZE, blocks);
        compress(chain, block);
    }
    add_permuted(&p, chain, chain);
    memcpy(digest, chain + BLOCK - 32, 32);
}
