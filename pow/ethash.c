#include "pow/ethash.h"

#include "pow/hashes/keccak.h"
#include "pow/light.h"
#include "pow/words.h"

enum {
    EPOCH_LENGTH = 30000,
    ETCHASH_FORK_HEIGHT = 11700000,
    MAX_EPOCHS = 2048,
    FIRST_PAGES = 1 << 23,
    PAGE_WORDS = ETHASH_PAGE_SIZE / 4,
    PARENTS = 256,
    READS = 64,
};

static epoch shape(uint32_t number, uint32_t cache_items, uint32_t pages) {
    return (epoch){.number = number,
                   .rows = epoch_prime(pages),
                   .row_size = ETHASH_PAGE_SIZE,
                   .cache_items = epoch_prime(cache_items),
                   .seed_steps = number,
                   .parents = PARENTS};
}

epoch ethash_shape(uint32_t number, uint32_t first_pages) {
    return shape(number, 262144 + 2048 * number, first_pages + 65536 * number);
}

epoch ethash_toy_shape(uint32_t number) {
    const uint32_t turn = number % 2;
    return shape(turn, 1024 + 64 * turn, 4096 + 1024 * turn);
}

static epoch epoch_at(const algorithm *alg, uint32_t height) {
    const uint32_t stretch = alg->variant == ETCHASH && height >= ETCHASH_FORK_HEIGHT ? 2 : 1;
    const uint32_t length = stretch * EPOCH_LENGTH, number = height / length;
    epoch e =
        alg->variant == ETHASH_TOY ? ethash_toy_shape(number) : ethash_shape(number, FIRST_PAGES);
    e.seed_steps *= stretch;
    e.first_height = number * length;
    e.last_height = e.first_height + length - 1;
    return e;
}

static void start_of(const dataset_input *in, uint8_t start[ITEM_SIZE]) {
    uint8_t bytes[DATASET_HEADER_SIZE];
    memcpy(bytes, in->header_hash, HEADER_HASH_SIZE);
    store_le64(bytes + HEADER_HASH_SIZE, in->nonce);
    keccak512(bytes, sizeof bytes, start);
}

static void claimed_digest(const algorithm *alg, const dataset_input *in, const uint8_t mix[32],
                           uint8_t digest[32]) {
    (void)alg;
    uint8_t bytes[ITEM_SIZE + 32];
    start_of(in, bytes);
    memcpy(bytes + ITEM_SIZE, mix, 32);
    keccak256(bytes, sizeof bytes, digest);
}

static void hash(const algorithm *alg, const dataset_input *in, size_t count, checked *out) {
    uint8_t starts[MAX_VERIFIED_AT_ONCE][ITEM_SIZE];
    uint32_t x[MAX_VERIFIED_AT_ONCE][PAGE_WORDS], pages[MAX_VERIFIED_AT_ONCE * PAGE_WORDS];
    for (size_t h = 0; h < count; h++) {
        start_of(&in[h], starts[h]);
        for (size_t w = 0; w < PAGE_WORDS; w++)
            x[h][w] = load_le32(starts[h] + 4 * (w % ITEM_WORDS));
    }
    for (uint32_t i = 0; i < READS; i++) {
        uint32_t picks[MAX_VERIFIED_AT_ONCE] = {0};
        for (size_t h = 0; h < count; h++)
            picks[h] = fnv1(i ^ load_le32(starts[h]), x[h][i % PAGE_WORDS]) % in->cache->of.rows;
        light_rows(in->cache, picks, count, pages);
        for (size_t h = 0; h < count; h++) {
            for (size_t w = 0; w < PAGE_WORDS; w++)
                x[h][w] = fnv1(x[h][w], pages[h * PAGE_WORDS + w]);
        }
    }
    for (size_t h = 0; h < count; h++) {
        for (size_t w = 0; w < PAGE_WORDS; w += 4)
            store_le32(out[h].mix + w,
                       fnv1(fnv1(fnv1(x[h][w], x[h][w + 1]), x[h][w + 2]), x[h][w + 3]));
        claimed_digest(alg, &in[h], out[h].mix, out[h].digest);
    }
}

#define RULES(length, height)                                                                      \
    &(const dataset_rules) {                                                                       \
        .max_height = MAX_EPOCHS * (length)-1, .typical_height = (height), .block_seconds = 13,    \
        .epoch_at = epoch_at, .hash_several = hash, .claimed_digest = claimed_digest               \
    }

#define MEMBER(text, number, rules)                                                                \
    [number] = {.name = (text),                                                                    \
                .family = "ethash",                                                                \
                .unit = "H",                                                                       \
                .variant = (number),                                                               \
                .proof_size = MIX_WORDS,                                                           \
                .work_per_solution = 1,                                                            \
                .header_size = HEADER_HASH_SIZE,                                                   \
                .fast_gpu_rate = 120e6,                                                            \
                .dataset = (rules),                                                                \
                .lay_out = epoch_lay_out}

const algorithm ethash_algorithms[] = {
    MEMBER("ethash", ETHASH, RULES(EPOCH_LENGTH, 25700000)),
    MEMBER("etchash", ETCHASH, RULES(2 * EPOCH_LENGTH, 25980000)),
    MEMBER("ethash-toy", ETHASH_TOY, RULES(EPOCH_LENGTH, 0)),
};
