#include "pow/hashes/skein.h"

#include "common/memory.h"
#include "pow/words.h"

enum { ROUNDS = 72, WORDS = 8, BLOCK = 8 * WORDS };
enum { TYPE_CONFIGURATION = 4, TYPE_MESSAGE = 48, TYPE_OUTPUT = 63 };

static const uint8_t rotations[8][WORDS / 2] = {
    {46, 36, 19, 37}, {33, 27, 14, 42}, {17, 49, 36, 39}, {44, 9, 54, 56},
    {39, 30, 34, 24}, {13, 50, 10, 17}, {25, 29, 39, 43}, {8, 35, 56, 22},
};

static void add_subkey(uint64_t words[WORDS], const uint64_t key[WORDS + 1],
                       const uint64_t tweak[3], unsigned number) {
    for (unsigned i = 0; i < WORDS; i++)
        words[i] += key[(number + i) % (WORDS + 1)];
    words[5] += tweak[number % 3];
    words[6] += tweak[(number + 1) % 3];
    words[7] += number;
}

static void mix(uint64_t words[WORDS], unsigned round) {
    static const uint8_t sources[WORDS] = {2, 1, 4, 7, 6, 5, 0, 3};
    uint64_t mixed[WORDS];
    for (int i = 0; i < WORDS; i += 2) {
        mixed[i] = words[i] + words[i + 1];
        mixed[i + 1] = rotate_left64(words[i + 1], rotations[round % 8][i / 2]) ^ mixed[i];
    }
    for (int i = 0; i < WORDS; i++)
        words[i] = mixed[sources[i]];
}

/* Encrypts the block with Threefish-512 under the chain, and adds the block to the result. */
static void compress(uint64_t chain[WORDS], const uint8_t *block, uint64_t position,
                     uint64_t flags) {
    const uint64_t tweak[3] = {position, flags, position ^ flags};
    uint64_t key[WORDS + 1] = {[WORDS] = 0x1bd11bdaa9fc1a22}, words[WORDS];
    for (int i = 0; i < WORDS; i++) {
        key[i] = chain[i];
        key[WORDS] ^= chain[i];
        words[i] = load_le64(block + 8 * i);
    }
    for (unsigned round = 0; round < ROUNDS; round++) {
        if (round % 4 == 0)
            add_subkey(words, key, tweak, round / 4);
        mix(words, round);
    }
    add_subkey(words, key, tweak, ROUNDS / 4);
    for (int i = 0; i < WORDS; i++)
        chain[i] = words[i] ^ load_le64(block + 8 * i);
}

/* The specification's "unique block iteration". */
static void absorb(uint64_t chain[WORDS], uint64_t type, const uint8_t *bytes, size_t size) {
    size_t done = 0;
    do {
        uint8_t block[BLOCK] = {0};
        size_t taken = MIN(size - done, BLOCK);
        memcpy(block, bytes + done, taken);
        uint64_t first = done == 0, last = done + taken == size;
        done += taken;
        compress(chain, block, done, type << 56 | first << 62 | last << 63);
    } while (done < size);
}

void skein512_256(const uint8_t *bytes, size_t size, uint8_t digest[32]) {
    uint8_t configuration[32] = {'S', 'H', 'A', '3', 1};
    store_le64(configuration + 8, 256);
    uint64_t chain[WORDS] = {0};
    absorb(chain, TYPE_CONFIGURATION, configuration, sizeof configuration);
    absorb(chain, TYPE_MESSAGE, bytes, size);
    absorb(chain, TYPE_OUTPUT, (const uint8_t[8]){0}, 8);
    for (int i = 0; i < 4; i++)
        store_le64(digest + 8 * i, chain[i]);
}
