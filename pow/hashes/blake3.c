#include "pow/hashes/blake3.h"

#include <assert.h>

#include "pow/hashes/blake_round.h"
#include "pow/words.h"

enum { ROUNDS = 7, CHUNK_START = 1, CHUNK_END = 2, ROOT = 8 };

static const uint8_t permutation[16] = {2, 6, 3, 10, 7, 0, 4, 13, 1, 11, 12, 5, 9, 14, 15, 8};

static void compress(uint32_t chain[8], const uint8_t *block, uint32_t length, uint32_t flags) {
    uint32_t state[16] = {[14] = length, [15] = flags};
    memcpy(state, chain, 8 * sizeof *chain);
    memcpy(state + 8, blake_iv, 4 * sizeof *blake_iv);
    uint32_t message[16];
    for (int i = 0; i < 16; i++)
        message[i] = load_le32(block + 4 * i);
    for (int round = 0; round < ROUNDS; round++) {
        blake_round(state, message);
        uint32_t next[16];
        for (int i = 0; i < 16; i++)
            next[i] = message[permutation[i]];
        memcpy(message, next, sizeof message);
    }
    for (int i = 0; i < 8; i++)
        chain[i] = state[i] ^ state[8 + i];
}

/* Absorbs whole blocks, none of which is the message's last. */
static void absorb(const uint8_t *bytes, size_t size, uint32_t chain[8]) {
    memcpy(chain, blake_iv, sizeof blake_iv);
    for (size_t at = 0; at < size; at += BLAKE_BLOCK)
        compress(chain, bytes + at, BLAKE_BLOCK, at == 0 ? CHUNK_START : 0);
}

void blake3(const uint8_t *bytes, size_t size, uint8_t digest[32]) {
    assert(size <= BLAKE3_MAX_INPUT);
    size_t last_at = size > 0 ? (size - 1) / BLAKE_BLOCK * BLAKE_BLOCK : 0;
    uint32_t chain[8];
    absorb(bytes, last_at, chain);
    uint8_t last[BLAKE_BLOCK] = {0};
    memcpy(last, bytes + last_at, size - last_at);
    compress(chain, last, (uint32_t)(size - last_at),
             (last_at == 0 ? CHUNK_START : 0) | CHUNK_END | ROOT);
    for (int i = 0; i < 8; i++)
        store_le32(digest + 4 * i, chain[i]);
}

void blake3_midstate(const uint8_t bytes[128], uint32_t words[8]) {
    absorb(bytes, 2 * BLAKE_BLOCK, words);
}
