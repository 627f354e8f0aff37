#include "pow/hashes/keccak.h"

#include "pow/words.h"

enum { ROUNDS = 24, LANES = KECCAK_LANES, KECCAK_PADDING = 0x01, SHA3_PADDING = 0x06 };

static const uint64_t round_constants[ROUNDS] = {
    0x0000000000000001, 0x0000000000008082, 0x800000000000808a, 0x8000000080008000,
    0x000000000000808b, 0x0000000080000001, 0x8000000080008081, 0x8000000000008009,
    0x000000000000008a, 0x0000000000000088, 0x0000000080008009, 0x000000008000000a,
    0x000000008000808b, 0x800000000000008b, 0x8000000000008089, 0x8000000000008003,
    0x8000000000008002, 0x8000000000000080, 0x000000000000800a, 0x800000008000000a,
    0x8000000080008081, 0x8000000000008080, 0x0000000080000001, 0x8000000080008008,
};

/* For lane x + 5y: how far rho rotates it, and the lane that pi moves it to. */
static const uint8_t rotations[LANES] = {0,  1,  62, 28, 27, 36, 44, 6,  55, 20, 3,  10, 43,
                                         25, 39, 41, 45, 15, 21, 8,  18, 2,  61, 56, 14};
static const uint8_t destinations[LANES] = {0,  10, 20, 5, 15, 16, 1,  11, 21, 6, 7,  17, 2,
                                            12, 22, 23, 8, 18, 3,  13, 14, 24, 9, 19, 4};

/* Unrolled, the tables become constants and the lanes stay in registers. AstroBWT needs that speed:
 * one hash takes some 6,000 permutations. */
void keccak_permute(uint64_t state[LANES]) {
    uint64_t lanes[LANES];
    memcpy(lanes, state, sizeof lanes);
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t parity[5], moved[LANES];
#pragma GCC unroll 5
        for (int x = 0; x < 5; x++)
            parity[x] = lanes[x] ^ lanes[x + 5] ^ lanes[x + 10] ^ lanes[x + 15] ^ lanes[x + 20];
#pragma GCC unroll 25
        for (int i = 0; i < LANES; i++) {
            uint64_t theta = parity[(i + 4) % 5] ^ rotate_left64(parity[(i + 1) % 5], 1);
            moved[destinations[i]] = rotate_left64(lanes[i] ^ theta, rotations[i]);
        }
#pragma GCC unroll 25
        for (int i = 0; i < LANES; i++) {
            int row = i - i % 5;
            lanes[i] = moved[i] ^ (~moved[row + (i + 1) % 5] & moved[row + (i + 2) % 5]);
        }
        lanes[0] ^= round_constants[round];
    }
    memcpy(state, lanes, sizeof lanes);
}

static uint32_t turn32(uint32_t word, unsigned bits) {
    return word << (bits & 31) | word >> (-bits & 31);
}

void keccak_permute800(uint32_t state[LANES]) {
    for (int round = 0; round < ROUNDS - 2; round++) {
        uint32_t parity[5], moved[LANES];
        for (int x = 0; x < 5; x++)
            parity[x] = state[x] ^ state[x + 5] ^ state[x + 10] ^ state[x + 15] ^ state[x + 20];
        for (int i = 0; i < LANES; i++) {
            uint32_t theta = parity[(i + 4) % 5] ^ turn32(parity[(i + 1) % 5], 1);
            moved[destinations[i]] = turn32(state[i] ^ theta, rotations[i]);
        }
        for (int i = 0; i < LANES; i++) {
            int row = i - i % 5;
            state[i] = moved[i] ^ (~moved[row + (i + 1) % 5] & moved[row + (i + 2) % 5]);
        }
        state[0] ^= (uint32_t)round_constants[round];
    }
}

static void absorb_block(uint64_t lanes[LANES], const uint8_t *block, size_t rate) {
    for (size_t i = 0; i < rate / 8; i++)
        lanes[i] ^= load_le64(block + 8 * i);
    keccak_permute(lanes);
}

static void absorb(const uint8_t *bytes, size_t size, size_t digest_size, uint8_t padding,
                   uint64_t lanes[LANES]) {
    size_t rate = 8 * LANES - 2 * digest_size;
    memset(lanes, 0, 8 * LANES);
    for (; size >= rate; size -= rate, bytes += rate)
        absorb_block(lanes, bytes, rate);
    uint8_t last[8 * LANES] = {0};
    memcpy(last, bytes, size);
    last[size] = padding;
    last[rate - 1] |= 0x80;
    absorb_block(lanes, last, rate);
}

static void sponge(const uint8_t *bytes, size_t size, uint8_t padding, uint8_t *digest,
                   size_t digest_size) {
    uint64_t lanes[LANES];
    absorb(bytes, size, digest_size, padding, lanes);
    for (size_t i = 0; i < digest_size / 8; i++)
        store_le64(digest + 8 * i, lanes[i]);
}

void keccak256_state(const uint8_t *bytes, size_t size, uint64_t state[LANES]) {
    absorb(bytes, size, 32, KECCAK_PADDING, state);
}

void keccak256(const uint8_t *bytes, size_t size, uint8_t digest[32]) {
    sponge(bytes, size, KECCAK_PADDING, digest, 32);
}

void keccak512(const uint8_t *bytes, size_t size, uint8_t digest[64]) {
    sponge(bytes, size, KECCAK_PADDING, digest, 64);
}

void sha3_256(const uint8_t *bytes, size_t size, uint8_t digest[32]) {
    sponge(bytes, size, SHA3_PADDING, digest, 32);
}
