/* Octopus's verifier against its vectors. */
#include <stdlib.h>

#include "pow/light.h"
#include "pow/octopus.h"
#include "pow/words.h"
#include "tests/unit/support.h"

static const algorithm *const octopus = &octopus_algorithms[OCTOPUS];
static const algorithm *const toy = &octopus_algorithms[OCTOPUS_TOY];

static uint64_t number_in(const json_t *entry, const char *key) {
    return vector_number(json_object_get(entry, key));
}

static epoch epoch_numbered(const algorithm *alg, uint64_t number) {
    epoch e;
    error err;
    assert_true(epoch_of_height(alg, number * 524288, &e, &err));
    return e;
}

static header header_in(const json_t *entry) {
    uint8_t bytes[HEADER_HASH_SIZE];
    header hdr;
    error err;
    vector_bytes(entry, "header_hash", bytes, sizeof bytes);
    assert_true(octopus->lay_out(NULL, bytes, sizeof bytes, &hdr, &err));
    return hdr;
}

static void check_result(const algorithm *alg, const light_cache *cache, const header *hdr,
                         const json_t *entry) {
    uint8_t expected[32];
    checked out;
    vector_bytes(entry, "result", expected, sizeof expected);
    const uint64_t nonce = strtoull(vector_text(entry, "nonce"), NULL, 16);
    assert_int_equal(epoch_verify(alg, cache, hdr, nonce, NULL, &out), VERIFY_OK);
    assert_memory_equal(out.score.bytes, expected, sizeof expected);
}

static void check_items(const light_cache *cache, const json_t *entry) {
    json_t *items = json_object_get(entry, "items");
    assert_int_equal(json_object_size(items), 2);
    for (void *at = json_object_iter(items); at; at = json_object_iter_next(items, at)) {
        const uint32_t item = (uint32_t)strtoul(json_object_iter_key(at), NULL, 10);
        uint8_t expected[ITEM_SIZE];
        uint32_t page[MAX_ROW_ITEMS * ITEM_WORDS];
        vector_bytes(items, json_object_iter_key(at), expected, sizeof expected);
        light_row(cache, item / 4, page);
        for (size_t w = 0; w < ITEM_WORDS; w++)
            assert_int_equal(page[item % 4 * ITEM_WORDS + w], load_le32(expected + 4 * w));
    }
}

static void check_shape(const json_t *entry) {
    const epoch e = epoch_numbered(octopus, number_in(entry, "epoch"));
    uint8_t seed[SEED_SIZE], expected[SEED_SIZE];
    epoch_seed(&e, seed);
    vector_bytes(entry, "seed", expected, sizeof expected);
    assert_memory_equal(seed, expected, sizeof seed);
    assert_int_equal(e.cache_items, number_in(entry, "cache_items"));
    assert_int_equal(e.rows, number_in(entry, "pages"));
    assert_int_equal(epoch_dataset_size(&e), number_in(entry, "dataset_bytes"));
}

static void epochs_have_their_sizes(void **state) {
    (void)state;
    vectors_each("octopus.json", "epochs", check_shape);
}

static void the_last_height_has_the_largest_dataset(void **state) {
    (void)state;
    epoch e;
    error err;
    assert_true(epoch_of_height(octopus, octopus->dataset->max_height, &e, &err));
    assert_int_equal(e.number, 2047);
    assert_false(epoch_of_height(octopus, e.last_height + 1, &e, &err));
}

static void the_toy_vectors_hold(void **state) {
    (void)state;
    json_t *file = vectors_load("octopus.json");
    const json_t *scan = json_object_get(file, "toy"), *winners = json_object_get(scan, "winners");
    const epoch e = epoch_numbered(toy, 0);
    const header hdr = header_in(scan);
    light_cache *cache = light_cache_new(&e, NULL);
    check_items(cache, scan);
    assert_int_equal(json_array_size(winners), 4);
    for (size_t i = 0; i < json_array_size(winners); i++)
        check_result(toy, cache, &hdr, json_array_get(winners, i));
    free(cache);
    json_decref(file);
}

static void check_epoch(const json_t *shape) {
    const epoch e = epoch_numbered(octopus, number_in(shape, "epoch"));
    light_cache *cache = light_cache_new(&e, NULL);
    check_items(cache, shape);
    json_t *file = vectors_load("octopus.json"), *entry;
    size_t i, count = 0;
    json_array_foreach(json_object_get(file, "hashes"), i, entry) {
        if (number_in(entry, "epoch") != e.number)
            continue;
        header hdr = header_in(entry);
        hdr.height = (uint32_t)number_in(entry, "height");
        check_result(octopus, cache, &hdr, entry);
        count++;
    }
    assert_true(count > 0);
    json_decref(file);
    free(cache);
}

/* Under the sanitizers, each light cache takes a quarter of a minute or more. */
static void the_full_size_vectors_hold(void **state) {
    (void)state;
    if (!getenv("ROOKERY_TEST_SLOW"))
        skip();
    vectors_each("octopus.json", "epochs", check_epoch);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(epochs_have_their_sizes),
        cmocka_unit_test(the_last_height_has_the_largest_dataset),
        cmocka_unit_test(the_toy_vectors_hold),
        cmocka_unit_test(the_full_size_vectors_hold),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
