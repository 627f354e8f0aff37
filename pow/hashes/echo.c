/* The state is a 4 x 4 square of AES states, column by column. Each of those is four little-endian
 * 32-bit columns, so that one operation works on four bytes. */
#include "pow/hashes/echo.h"

#include "pow/hashes/aes.h"
#include "pow/words.h"

enum { ROUNDS = 10, BLOCK = 128, DIGEST_BITS = 512, TRAILER = 2 + 16 };

typedef struct {
    uint32_t columns[4];
} aes_state;

static inline uint32_t substitute(uint32_t column, unsigned row) {
    return (uint32_t)aes_sbox[column >> 8 * row & 0xff] << 8 * row;
}

static inline aes_state aes_round(aes_state in, uint64_t key) {
    aes_state out;
    for (int i = 0; i < 4; i++) {
        uint32_t own = substitute(in.columns[i], 0) | substitute(in.columns[(i + 1) % 4], 1) |
                       substitute(in.columns[(i + 2) % 4], 2) |
                       substitute(in.columns[(i + 3) % 4], 3);
        uint32_t next = rotate_right32(own, 8);
        out.columns[i] = aes_twice(own ^ next) ^ next ^ rotate_right32(own ^ next, 16);
    }
    out.columns[0] ^= (uint32_t)key;
    out.columns[1] ^= (uint32_t)(key >> 32);
    return out;
}

/* AES's MixColumns across four states, at each of their byte positions. */
static void mix_column(const aes_state *restrict in, aes_state *restrict out) {
    for (int row = 0; row < 4; row++) {
        for (int i = 0; i < 4; i++) {
            uint32_t next = in[(row + 1) % 4].columns[i];
            out[row].columns[i] = aes_twice(in[row].columns[i] ^ next) ^ next ^
                                  in[(row + 2) % 4].columns[i] ^ in[(row + 3) % 4].columns[i];
        }
    }
}

/* `counter` starts as the message's bits up to the end of this block, or 0 for padding alone. */
static void compress(aes_state chain[8], const uint8_t *block, uint64_t counter) {
    aes_state square[16];
    memcpy(square, chain, 8 * sizeof *chain);
    for (int i = 0; i < BLOCK / 4; i++)
        square[8 + i / 4].columns[i % 4] = load_le32(block + 4 * i);
    for (int round = 0; round < ROUNDS; round++) {
        aes_state shifted[16];
        for (int i = 0; i < 16; i++)
            shifted[(i + 12 * (i % 4)) % 16] = aes_round(aes_round(square[i], counter++), 0);
        for (int i = 0; i < 16; i += 4)
            mix_column(shifted + i, square + i);
    }
    for (int i = 0; i < BLOCK / 4; i++)
        chain[i / 4].columns[i % 4] ^= load_le32(block + 4 * i) ^ square[i / 4].columns[i % 4] ^
                                       square[8 + i / 4].columns[i % 4];
}

void echo512(const uint8_t *bytes, size_t size, uint8_t digest[64]) {
    aes_state chain[8];
    for (int i = 0; i < 8; i++)
        chain[i] = (aes_state){{DIGEST_BITS}};
    for (size_t end = BLOCK; end <= size; end += BLOCK)
        compress(chain, bytes + end - BLOCK, 8 * end);

    size_t rest = size % BLOCK;
    size_t end = rest < BLOCK - TRAILER ? BLOCK : 2 * BLOCK;
    uint8_t tail[2 * BLOCK] = {0};
    memcpy(tail, bytes + size - rest, rest);
    tail[rest] = 0x80;
    store_le32(tail + end - TRAILER, DIGEST_BITS);
    store_le64(tail + end - TRAILER + 2, 8 * size);
    for (size_t at = 0; at < end; at += BLOCK)
        compress(chain, tail + at, at < rest ? 8 * size : 0);
    for (int i = 0; i < 16; i++)
        store_le32(digest + 4 * i, chain[i / 4].columns[i % 4]);
}
