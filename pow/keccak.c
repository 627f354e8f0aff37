#include "pow/keccak.h"

#include "pow/words.h"

enum { ROUNDS = 24, LANES = 25, RATE = 72 };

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

static void permute(uint64_t lanes[LANES]) {
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t parity[5];
        for (int x = 0; x < 5; x++)
            parity[x] = lanes[x] ^ lanes[x + 5] ^ lanes[x + 10] ^ lanes[x + 15] ^ lanes[x + 20];
        uint64_t moved[LANES];
        for (int x = 0; x < 5; x++) {
            uint64_t theta = parity[(x + 4) % 5] ^ rotate_left64(parity[(x + 1) % 5], 1);
            for (int i = x; i < LANES; i += 5)
                moved[destinations[i]] = rotate_left64(lanes[i] ^ theta, rotations[i]);
        }
        for (int x = 0; x < 5; x++) {
            int next = (x + 1) % 5, after_next = (x + 2) % 5;
            for (int row = 0; row < LANES; row += 5)
                lanes[row + x] = moved[row + x] ^ (~moved[row + next] & moved[row + after_next]);
        }
        lanes[0] ^= round_constants[round];
    }
}

static void absorb(uint64_t lanes[LANES], const uint8_t *block) {
    for (int i = 0; i < RATE / 8; i++)
        lanes[i] ^= load_le64(block + 8 * i);
    permute(lanes);
}

void keccak512(const uint8_t *bytes, size_t size, uint8_t digest[64]) {
    uint64_t lanes[LANES] = {0};
    for (; size >= RATE; size -= RATE, bytes += RATE)
        absorb(lanes, bytes);
    uint8_t last[RATE] = {0};
    memcpy(last, bytes, size);
    last[size] = 0x01;
    last[RATE - 1] |= 0x80;
    absorb(lanes, last);
    for (int i = 0; i < 8; i++)
        store_le64(digest + 8 * i, lanes[i]);
}
