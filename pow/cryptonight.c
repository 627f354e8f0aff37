#include "pow/cryptonight.h"

#include <math.h>
#include <stdlib.h>

#include "common/memory.h"
#include "pow/hashes/aes.h"
#include "pow/hashes/blake256.h"
#include "pow/hashes/groestl.h"
#include "pow/hashes/jh.h"
#include "pow/hashes/keccak.h"
#include "pow/hashes/skein.h"
#include "pow/words.h"

/* Sixteen bytes as two little-endian halves, which + adds apart. */
typedef uint64_t cell __attribute__((vector_size(16)));
typedef unsigned __int128 wide;

enum {
    CELLS = CRYPTONIGHT_SCRATCHPAD / sizeof(cell),
    ROW = 8,      /* the cells that fill and fold work on at once */
    ROW_LANE = 8, /* where those lie in Keccak's state */
    KEYS = 10,
    ITERATIONS = 1 << 19,
};

/* Compiled once for each kind of AES, which is then a constant. */
#define SPECIALISED static inline __attribute__((always_inline))

/* What each byte of the state adds to its column, by its row. NULL stands for the processor's own
 * instruction. */
typedef struct {
    uint32_t rows[4][256];
} aes_tables;

static void build_tables(aes_tables *tables) {
    for (int byte = 0; byte < 256; byte++) {
        uint32_t once = aes_sbox[byte], twice = aes_twice(once);
        uint32_t column = twice | once << 8 | once << 16 | (twice ^ once) << 24;
        for (int row = 0; row < 4; row++, column = rotate_right32(column, 24))
            tables->rows[row][byte] = column;
    }
}

SPECIALISED uint64_t aes_column(const aes_tables *t, uint64_t a, uint64_t b, uint64_t c,
                                uint64_t d) {
    return t->rows[0][a & 0xff] ^ t->rows[1][b >> 8 & 0xff] ^ t->rows[2][c >> 16 & 0xff] ^
           t->rows[3][d >> 24 & 0xff];
}

SPECIALISED cell aes_round(const aes_tables *t, cell state, cell key) {
#ifdef __x86_64__
    /* The intrinsic would let the compiler use AES-NI in the portable copy too. */
    if (!t) {
        __asm__("aesenc %1, %0" : "+x"(state) : "x"(key));
        return state;
    }
#endif
    uint64_t a = state[0], b = a >> 32, c = state[1], d = c >> 32;
    return key ^ (cell) {
        aes_column(t, a, b, c, d) | aes_column(t, b, c, d, a) << 32,
            aes_column(t, c, d, a, b) | aes_column(t, d, a, b, c) << 32
    };
}

static uint32_t substitute_word(uint32_t word) {
    uint32_t result = 0;
    for (int shift = 0; shift < 32; shift += 8)
        result |= (uint32_t)aes_sbox[word >> shift & 0xff] << shift;
    return result;
}

/* The first round keys of AES-256. */
static void expand_key(const uint64_t key[4], cell keys[KEYS]) {
    uint32_t words[4 * KEYS];
    for (int i = 0; i < 8; i++)
        words[i] = (uint32_t)(key[i / 2] >> i % 2 * 32);
    for (int i = 8; i < 4 * KEYS; i++) {
        uint32_t last = i % 4 == 0 ? substitute_word(words[i - 1]) : words[i - 1];
        words[i] = words[i - 8] ^ (i % 8 == 0 ? rotate_right32(last, 8) ^ 1U << (i / 8 - 1) : last);
    }
    for (int i = 0; i < 2 * KEYS; i++)
        keys[i / 2][i % 2] = words[2 * i] | (uint64_t)words[2 * i + 1] << 32;
}

static inline cell cell_at(const uint64_t *state, int lane) {
    return (cell){state[lane], state[lane + 1]};
}

/* Passes the state's row over the scratchpad: to fill that, or to fold that into the state. */
SPECIALISED void sweep(const aes_tables *t, uint64_t *state, cell *pad, bool folding) {
    cell keys[KEYS], row[ROW];
    expand_key(state + (folding ? 4 : 0), keys);
    memcpy(row, state + ROW_LANE, sizeof row);
    for (cell *at = pad; at < pad + CELLS; at += ROW) {
#pragma GCC unroll 8
        for (int i = 0; i < ROW; i++) {
            cell x = folding ? row[i] ^ at[i] : row[i];
#pragma GCC unroll 10
            for (int key = 0; key < KEYS; key++)
                x = aes_round(t, x, keys[key]);
            row[i] = x;
            if (!folding)
                at[i] = x;
        }
    }
    if (folding)
        memcpy(state + ROW_LANE, row, sizeof row);
}

static inline size_t place(uint64_t address) {
    return address / sizeof(cell) % CELLS;
}

static inline cell multiply(cell left, cell right) {
    wide product = (wide)left[0] * right[0];
    return (cell){(uint64_t)(product >> 64), (uint64_t)product};
}

/* Variant 1 changes two bits of byte 11, by three of that byte's bits. */
static inline cell tweak_byte(cell value) {
    static const uint8_t changes[8] = {0x10, 0x00, 0x30, 0x00, 0x10, 0x10, 0x30, 0x10};
    uint64_t byte = value[1] >> 24;
    return value ^ (cell) { 0, (uint64_t)changes[(byte & 1) | (byte >> 3 & 6)] << 24 };
}

/* The loop of variant 0, and with a tweak that of variant 1. Each address waits for the last, so
 * `a` is kept as two integers, which spares that chain the moves to vector registers and back. */
SPECIALISED void stir(const aes_tables *t, const uint64_t *state, cell *pad,
                      const uint64_t *tweak) {
    uint64_t a_low = state[0] ^ state[4], a_high = state[1] ^ state[5];
    cell b = cell_at(state, 2) ^ cell_at(state, 6);
    for (int i = 0; i < ITERATIONS; i++) {
        size_t j = place(a_low);
        cell c = aes_round(t, pad[j], (cell){a_low, a_high});
        pad[j] = tweak ? tweak_byte(c ^ b) : c ^ b;
        size_t k = place(c[0]);
        uint64_t d_low = pad[k][0], d_high = pad[k][1];
        wide product = (wide)c[0] * d_low;
        a_low += (uint64_t)(product >> 64);
        a_high += (uint64_t)product;
        pad[k] = (cell){a_low, tweak ? a_high ^ *tweak : a_high};
        a_low ^= d_low;
        a_high ^= d_high;
        b = c;
    }
}

uint64_t cryptonight_root(uint64_t n) {
    wide square = ((wide)1 << 66) + ((wide)n << 2);
    uint64_t root = (uint64_t)(int64_t)sqrt(0x1p66 + 8 * (double)(int64_t)(n >> 1));
    if ((wide)root * root > square)
        root--;
    else if ((wide)(root + 1) * (root + 1) <= square)
        root++;
    return root - ((uint64_t)1 << 33);
}

/* Rotates the other three cells of a line of 64 bytes. */
static inline void shuffle(cell *pad, size_t at, cell a, cell b, cell earlier_b) {
    cell first = pad[at ^ 1], second = pad[at ^ 2], third = pad[at ^ 3];
    pad[at ^ 1] = third + earlier_b;
    pad[at ^ 2] = first + b;
    pad[at ^ 3] = second + a;
}

/* The loop of variant 2. */
SPECIALISED void stir_lines(const aes_tables *t, const uint64_t *state, cell *pad, int iterations) {
    cell a = cell_at(state, 0) ^ cell_at(state, 4), b = cell_at(state, 2) ^ cell_at(state, 6);
    cell earlier_b = cell_at(state, 8) ^ cell_at(state, 10);
    uint64_t division = state[12], root = state[13];
    for (int i = 0; i < iterations; i++) {
        size_t j = place(a[0]);
        cell c = aes_round(t, pad[j], a);
        shuffle(pad, j, a, b, earlier_b);
        pad[j] = c ^ b;
        size_t k = place(c[0]);
        cell d = pad[k] ^ (cell) { division ^ root << 32, 0 };
        uint32_t divisor = (uint32_t)(c[0] + 2 * root) | 0x80000001;
        division = (uint32_t)(c[1] / divisor) + (c[1] % divisor << 32);
        root = cryptonight_root(c[0] + division);
        cell product = multiply(c, d);
        pad[k ^ 1] ^= product;
        product ^= pad[k ^ 2];
        shuffle(pad, k, a, b, earlier_b);
        pad[k] = a + product;
        a = (a + product) ^ d;
        earlier_b = b;
        b = c;
    }
}

SPECIALISED void churn(const aes_tables *t, cryptonight_variant variant, const uint8_t *bytes,
                       uint64_t *state, cell *pad) {
    sweep(t, state, pad, false);
    if (variant == CRYPTONIGHT_0)
        stir(t, state, pad, NULL);
    else if (variant == CRYPTONIGHT_1)
        stir(t, state, pad, &(uint64_t){state[24] ^ load_le64(bytes + MIN_BLOB_SIZE - 8)});
    else
        stir_lines(t, state, pad, variant == CRYPTONIGHT_2 ? ITERATIONS : ITERATIONS / 2);
    sweep(t, state, pad, true);
}

bool cryptonight_has_aes(void) {
#ifdef __x86_64__
    return __builtin_cpu_supports("aes");
#else
    return false;
#endif
}

void cryptonight(cryptonight_variant variant, bool hardware_aes, const uint8_t *bytes, size_t size,
                 void *scratchpad, uint8_t digest[32]) {
    static void (*const finalisers[])(const uint8_t *, size_t, uint8_t *) = {blake256, groestl256,
                                                                             jh256, skein512_256};
    uint64_t state[KECCAK_LANES];
    keccak256_state(bytes, size, state);
    if (hardware_aes && cryptonight_has_aes()) {
        churn(NULL, variant, bytes, state, scratchpad);
    } else {
        aes_tables tables;
        build_tables(&tables);
        churn(&tables, variant, bytes, state, scratchpad);
    }
    keccak_permute(state);
    uint8_t last[sizeof state];
    for (int i = 0; i < KECCAK_LANES; i++)
        store_le64(last + 8 * i, state[i]);
    finalisers[last[0] % COUNT_OF(finalisers)](last, sizeof last, digest);
}

static verify_result verify(const algorithm *alg, const uint8_t *input, size_t size,
                            const uint32_t *proof, void *scratch, checked *out) {
    (void)proof;
    if (!blob_size_fits(size))
        return VERIFY_HEADER_SIZE;
    cryptonight(alg->variant, true, input, size, scratch, out->digest);
    out->score = u256_from_little_endian(out->digest);
    return VERIFY_OK;
}

static void hash(cryptonight_variant variant, const uint8_t *bytes, size_t size, uint8_t *digest) {
    void *scratchpad = must_alloc(CRYPTONIGHT_SCRATCHPAD, 1);
    cryptonight(variant, true, bytes, size, scratchpad, digest);
    free(scratchpad);
}

static void hash_0(const uint8_t *bytes, size_t size, uint8_t digest[32]) {
    hash(CRYPTONIGHT_0, bytes, size, digest);
}

static void hash_1(const uint8_t *bytes, size_t size, uint8_t digest[32]) {
    hash(CRYPTONIGHT_1, bytes, size, digest);
}

static void hash_2(const uint8_t *bytes, size_t size, uint8_t digest[32]) {
    hash(CRYPTONIGHT_2, bytes, size, digest);
}

static void hash_half(const uint8_t *bytes, size_t size, uint8_t digest[32]) {
    hash(CRYPTONIGHT_HALF, bytes, size, digest);
}

#define CRYPTONIGHT(text, number, function, shortest, rate)                                        \
    {                                                                                              \
        .name = (text), .family = "cryptonight", .unit = "H", .variant = (number),                 \
        .work_per_solution = 1, .header_size = TYPICAL_BLOB_SIZE, .shortest_input = (shortest),    \
        .scratch_size = CRYPTONIGHT_SCRATCHPAD, .fast_gpu_rate = (rate), .hash = (function),       \
        .is_slow = true, .verify = verify, .lay_out = blob_lay_out                                 \
    }

const algorithm cryptonight_algorithms[] = {
    CRYPTONIGHT("cn/0", CRYPTONIGHT_0, hash_0, 0, 11e3),
    CRYPTONIGHT("cn/1", CRYPTONIGHT_1, hash_1, MIN_BLOB_SIZE, 11e3),
    CRYPTONIGHT("cn/2", CRYPTONIGHT_2, hash_2, 0, 11e3),
    CRYPTONIGHT("cn/half", CRYPTONIGHT_HALF, hash_half, 0, 22e3),
};
