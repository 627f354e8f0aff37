#include "pow/light.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "common/memory.h"
#include "common/number.h"
#include "pow/hashes/keccak.h"
#include "pow/words.h"

enum { MIXING_PASSES = 3, ITEMS_PER_REPORT = 4096 };
enum { MAX_ITEMS = MAX_VERIFIED_AT_ONCE * MAX_ROW_ITEMS };

size_t light_cache_size(const epoch *e) {
    return sizeof(light_cache) + (size_t)e->cache_items * ITEM_SIZE;
}

void light_hash_item(uint32_t words[ITEM_WORDS]) {
    uint64_t lanes[KECCAK_LANES] = {[8] = 0x8000000000000001}; /* the padding */
    for (size_t i = 0; i < ITEM_WORDS / 2; i++)
        lanes[i] = (uint64_t)words[2 * i + 1] << 32 | words[2 * i];
    keccak_permute(lanes);
    for (size_t i = 0; i < ITEM_WORDS; i++)
        words[i] = (uint32_t)(lanes[i / 2] >> i % 2 * 32);
}

static void chain_item(light_cache *cache, uint32_t i) {
    if (i > 0) {
        memcpy(cache->items[i], cache->items[i - 1], ITEM_SIZE);
        light_hash_item(cache->items[i]);
        return;
    }
    uint8_t seed[SEED_SIZE], first[ITEM_SIZE];
    epoch_seed(&cache->of, seed);
    keccak512(seed, sizeof seed, first);
    for (size_t w = 0; w < ITEM_WORDS; w++)
        cache->items[0][w] = load_le32(first + 4 * w);
}

static void mix_item(light_cache *cache, uint32_t i) {
    const uint32_t count = cache->of.cache_items;
    const uint32_t *before = cache->items[(i > 0 ? i : count) - 1];
    const uint32_t *other = cache->items[cache->items[i][0] % count];
    if (i + 1 < count)
        __builtin_prefetch(cache->items[cache->items[i + 1][0] % count]);
    for (size_t w = 0; w < ITEM_WORDS; w++)
        cache->items[i][w] = before[w] ^ other[w];
    light_hash_item(cache->items[i]);
}

bool light_cache_build(light_cache *cache, const epoch *e, light_progress *progress) {
    memset(cache, 0, sizeof *cache);
    cache->of = *e;
    for (uint32_t pass = 0; pass <= MIXING_PASSES; pass++) {
        for (uint32_t i = 0; i < e->cache_items; i++) {
            if (pass > 0)
                mix_item(cache, i);
            else
                chain_item(cache, i);
            if (progress && i % ITEMS_PER_REPORT == 0) {
                progress->percent = (100 * pass + 100 * i / e->cache_items) / (1 + MIXING_PASSES);
                if (progress->cancelled)
                    return false;
            }
        }
    }
    for (uint32_t row = 0; row < sizeof cache->head / e->row_size; row++)
        light_row(cache, row, cache->head + row * e->row_size / 4);
    return true;
}

/* Verifying is a chain of random reads, each of which would miss the TLB in small pages. */
light_cache *light_cache_new(const epoch *e, light_progress *progress) {
    const size_t huge_page = 2 * MIB;
    const size_t size = roundup(light_cache_size(e), huge_page);
    light_cache *cache = aligned_alloc(huge_page, size);
    if (!cache)
        abort();
    madvise(cache, size, MADV_HUGEPAGE);
    if (light_cache_build(cache, e, progress))
        return cache;
    free(cache);
    return NULL;
}

typedef uint32_t half_item __attribute__((vector_size(ITEM_SIZE / 2), may_alias));

#ifdef __x86_64__
#define ALSO_FOR_AVX2 __attribute__((target_clones("avx2", "default")))
#else
#define ALSO_FOR_AVX2
#endif

/* Each parent names the next, so an item takes one wait for memory after another. The items go side
 * by side, in so few instructions that the processor has all their reads under way. */
ALSO_FOR_AVX2 static void take_parents(const light_cache *cache, const uint32_t *indices,
                                       size_t count, uint32_t mixes[][ITEM_WORDS]) {
    const uint32_t size = cache->of.cache_items, parents = cache->of.parents;
    const uint32_t *next[MAX_ITEMS];
    for (size_t i = 0; i < count; i++)
        next[i] = cache->items[fnv1(indices[i], mixes[i][0]) % size];
    for (uint32_t j = 1; j <= parents; j++) {
        for (size_t i = 0; i < count; i++) {
            const uint32_t *parent = next[i];
            const uint32_t word = fnv1(mixes[i][j % ITEM_WORDS], parent[j % ITEM_WORDS]);
            next[i] = cache->items[fnv1(indices[i] ^ j, word) % size];
            __builtin_prefetch(next[i]);
            half_item *halves = (half_item *)mixes[i];
            halves[0] = halves[0] * FNV_PRIME ^ ((const half_item *)parent)[0];
            halves[1] = halves[1] * FNV_PRIME ^ ((const half_item *)parent)[1];
        }
    }
}

void light_rows(const light_cache *cache, const uint32_t *rows, size_t count, uint32_t *words) {
    const uint32_t per_row = cache->of.row_size / ITEM_SIZE, items = (uint32_t)count * per_row;
    _Alignas(ITEM_SIZE) uint32_t mixes[MAX_ITEMS][ITEM_WORDS];
    uint32_t indices[MAX_ITEMS] = {0};
    for (uint32_t i = 0; i < items; i++) {
        indices[i] = rows[i / per_row] * per_row + i % per_row;
        memcpy(mixes[i], cache->items[indices[i] % cache->of.cache_items], ITEM_SIZE);
        mixes[i][0] ^= indices[i];
        light_hash_item(mixes[i]);
    }
    take_parents(cache, indices, items, mixes);
    for (uint32_t i = 0; i < items; i++)
        light_hash_item(mixes[i]);
    memcpy(words, mixes, (size_t)items * ITEM_SIZE);
}

void light_row(const light_cache *cache, uint32_t row, uint32_t *words) {
    light_rows(cache, &row, 1, words);
}
