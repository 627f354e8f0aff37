/* Ethash's light cache, from which any item of the dataset can be computed. KawPow and Octopus use
 * it with other sizes. Once built it is only read, so threads and processes may share it. */
#pragma once

#include <stdatomic.h>

#include "pow/epoch.h"

enum { ITEM_SIZE = 64, ITEM_WORDS = 16, MAX_ROW_ITEMS = 4, LIGHT_HEAD_WORDS = 4096 };
enum { LIGHT_CHECKSUM_SIZE = 16, FNV_PRIME = 0x01000193 };

/* It holds no pointer, so it may lie in a mapped file. */
struct light_cache {
    uint8_t checksum[LIGHT_CHECKSUM_SIZE]; /* of the rest, in a file */
    epoch of;
    _Alignas(ITEM_SIZE) uint32_t head[LIGHT_HEAD_WORDS]; /* the dataset's first 16 KiB */
    uint32_t items[][ITEM_WORDS];
};

/* What another thread may see of a build, and do to it. */
typedef struct {
    atomic_uint percent;
    atomic_bool cancelled;
} light_progress;

static inline uint32_t fnv1(uint32_t a, uint32_t b) {
    return a * FNV_PRIME ^ b;
}

size_t light_cache_size(const epoch *e);

/* Fills light_cache_size() bytes, aligned to ITEM_SIZE, which takes seconds. Returns false if it
 * was cancelled. `progress` may be NULL. */
bool light_cache_build(light_cache *cache, const epoch *e, light_progress *progress);

/* Builds one in memory of its own, or returns NULL if cancelled. Release with free(). */
light_cache *light_cache_new(const epoch *e, light_progress *progress);

/* Computes one row of the dataset: `row_size` / 4 words. */
void light_row(const light_cache *cache, uint32_t row, uint32_t *words);

/* Up to MAX_VERIFIED_AT_ONCE rows, one after the other in `words`. */
void light_rows(const light_cache *cache, const uint32_t *rows, size_t count, uint32_t *words);

/* Keccak-512 of one item's words, in place. */
void light_hash_item(uint32_t words[ITEM_WORDS]);
