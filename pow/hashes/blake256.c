#include "pow/hashes/blake256.h"

#include "pow/hashes/blake_round.h"
#include "pow/words.h"

enum { ROUNDS = 14, LENGTH_SIZE = 8 };

/* The first fraction bits of pi. */
static const uint32_t constants[16] = {
    0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344, 0xa4093822, 0x299f31d0, 0x082efa98, 0xec4e6c89,
    0x452821e6, 0x38d01377, 0xbe5466cf, 0x34e90c6c, 0xc0ac29b7, 0xc97c50dd, 0x3f84d5b5, 0xb5470917,
};

static const uint8_t sigma[10][16] = {
    {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15},
    {14, 10, 4, 8, 9, 15, 13, 6, 1, 12, 0, 2, 11, 7, 5, 3},
    {11, 8, 12, 0, 5, 2, 15, 13, 10, 14, 3, 6, 7, 1, 9, 4},
    {7, 9, 3, 1, 13, 12, 11, 14, 2, 6, 5, 10, 4, 0, 15, 8},
    {9, 0, 5, 7, 2, 4, 10, 15, 14, 1, 11, 12, 6, 8, 3, 13},
    {2, 12, 6, 10, 0, 11, 8, 3, 4, 13, 7, 5, 15, 14, 1, 9},
    {12, 5, 1, 15, 14, 13, 4, 10, 0, 7, 6, 3, 9, 2, 8, 11},
    {13, 11, 7, 14, 12, 1, 3, 9, 5, 0, 15, 4, 8, 6, 2, 10},
    {6, 15, 14, 9, 11, 3, 0, 8, 12, 2, 13, 7, 1, 4, 10, 5},
    {10, 2, 8, 4, 7, 6, 1, 5, 15, 11, 9, 14, 3, 12, 13, 0},
};

/* `bits` counts the message up to the end of this block, and is 0 for a block of padding alone. */
static void compress(uint32_t chain[8], const uint8_t *block, uint64_t bits) {
    uint32_t state[16];
    for (int i = 0; i < 8; i++) {
        state[i] = chain[i];
        state[8 + i] = constants[i];
    }
    for (int i = 0; i < 4; i++)
        state[12 + i] ^= (uint32_t)(bits >> i / 2 * 32);
    for (int round = 0; round < ROUNDS; round++) {
        const uint8_t *order = sigma[round % 10];
        uint32_t inputs[16];
        for (int i = 0; i < 16; i++)
            inputs[i] = load_be32(block + 4 * order[i]) ^ constants[order[i ^ 1]];
        blake_round(state, inputs);
    }
    for (int i = 0; i < 8; i++)
        chain[i] ^= state[i] ^ state[8 + i];
}

static void absorb_whole_blocks(const uint8_t *bytes, size_t size, uint32_t chain[8]) {
    memcpy(chain, blake_iv, sizeof blake_iv);
    for (size_t end = BLAKE_BLOCK; end <= size; end += BLAKE_BLOCK)
        compress(chain, bytes + end - BLAKE_BLOCK, 8 * end);
}

void blake256(const uint8_t *bytes, size_t size, uint8_t digest[32]) {
    uint32_t chain[8];
    absorb_whole_blocks(bytes, size, chain);

    size_t rest = size % BLAKE_BLOCK;
    size_t end = rest < BLAKE_BLOCK - LENGTH_SIZE ? BLAKE_BLOCK : 2 * BLAKE_BLOCK;
    uint8_t tail[2 * BLAKE_BLOCK] = {0};
    memcpy(tail, bytes + size - rest, rest);
    tail[rest] = 0x80;
    tail[end - LENGTH_SIZE - 1] |= 1;
    store_be64(tail + end - LENGTH_SIZE, 8 * size);
    for (size_t at = 0; at < end; at += BLAKE_BLOCK)
        compress(chain, tail + at, at < rest ? 8 * size : 0);
    for (int i = 0; i < 8; i++)
        store_be32(digest + 4 * i, chain[i]);
}

void blake256_midstate(const uint8_t bytes[128], uint32_t words[8]) {
    absorb_whole_blocks(bytes, 2 * BLAKE_BLOCK, words);
}
