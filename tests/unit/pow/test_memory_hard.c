#include "tests/unit/support.h"

#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "pow/astrobwt.h"
#include "pow/cryptonight.h"

static void assert_hash(const json_t *entry, const uint8_t digest[32]) {
    uint8_t expected[32];
    vector_bytes(entry, "hash", expected, sizeof expected);
    assert_memory_equal(digest, expected, sizeof expected);
}

static const algorithm *algorithm_of(const json_t *entry) {
    const char *name = json_string_value(json_object_get(entry, "algorithm"));
    return algorithm_at(algorithm_index(name ? name : "astrobwt"));
}

/* Blobs of the usual size go the way of a solution, and the others that of `rookeryctl hash`. */
static void check_input(const json_t *entry, const char *key) {
    const algorithm *alg = algorithm_of(entry);
    uint8_t input[MAX_HASH_INPUT];
    size_t size = vector_bytes(entry, key, input, sizeof input);
    checked out;
    if (size == TYPICAL_BLOB_SIZE) {
        header hdr;
        error err;
        assert_true(alg->lay_out(NULL, input, size, &hdr, &err));
        uint64_t nonce = header_get_nonce(&hdr);
        memset(hdr.bytes + BLOB_NONCE_AT, 0x55, 4);
        void *scratch = must_alloc(alg->scratch_size, 1);
        assert_int_equal(algorithm_verify(alg, &hdr, nonce, NULL, scratch, &out), VERIFY_OK);
        assert_int_equal(out.score.bytes[0], out.digest[31]);
        free(scratch);
    } else {
        alg->hash(input, size, out.digest);
    }
    assert_hash(entry, out.digest);
}

static void check_vector(const json_t *entry) {
    check_input(entry, "input");
}

static void check_block(const json_t *entry) {
    check_input(entry, "hashing_blob");
}

static void cryptonight_vectors_hold(void **state) {
    (void)state;
    vectors_each("cryptonight.json", "vectors", check_vector);
    vectors_each("cryptonight.json", "blocks", check_block);
}

/* The slower code takes one vector of each variant. */
static void cryptonight_needs_no_aes_instructions(void **state) {
    (void)state;
    json_t *file = vectors_load("cryptonight.json"), *entry;
    void *scratchpad = must_alloc(CRYPTONIGHT_SCRATCHPAD, 1);
    unsigned tried = 0;
    size_t i;
    json_array_foreach(json_object_get(file, "vectors"), i, entry) {
        unsigned variant = algorithm_of(entry)->variant;
        if (tried >> variant & 1)
            continue;
        tried |= 1U << variant;
        uint8_t input[MAX_HASH_INPUT], digest[32];
        size_t size = vector_bytes(entry, "input", input, sizeof input);
        cryptonight(variant, false, input, size, scratchpad, digest);
        assert_hash(entry, digest);
    }
    assert_int_equal(tried, 0xf);
    free(scratchpad);
    json_decref(file);
}

/* Floating point errs only beside a perfect square. */
static void the_root_is_exact_on_both_sides_of_a_square(void **state) {
    (void)state;
    uint64_t seed = 1, largest = cryptonight_root(UINT64_MAX);
    assert_int_equal(largest, 3558067407);
    assert_int_equal(cryptonight_root(0), 0);
    for (int i = 0; i < 100000; i++) {
        uint64_t result = 1 + random_below(&seed, largest);
        unsigned __int128 root = result + ((uint64_t)1 << 33);
        uint64_t least = (uint64_t)((root * root + 3) / 4);
        assert_int_equal(cryptonight_root(least), result);
        assert_int_equal(cryptonight_root(least - 1), result - 1);
    }
}

static void check_transform(const json_t *entry) {
    uint8_t text[256], expected[sizeof text + 1];
    size_t size = vector_bytes(entry, "input", text, sizeof text);
    assert_int_equal(vector_bytes(entry, "output", expected, sizeof expected), size + 1);
    void *scratch = must_alloc(astrobwt_algorithm.scratch_size, 1);
    assert_memory_equal(astrobwt_transform(text, size, scratch), expected, size + 1);
    free(scratch);
}

static void check_second_size(const json_t *entry) {
    if (strlen(vector_text(entry, "input")) > 2) /* two are enough */
        return;
    uint8_t input[MAX_HASH_INPUT];
    size_t size = vector_bytes(entry, "input", input, sizeof input);
    void *scratch = must_alloc(astrobwt_algorithm.scratch_size, 1);
    assert_int_equal(astrobwt_second_size(input, size, scratch),
                     vector_number(json_object_get(entry, "stage2_size")));
    free(scratch);
}

/* The sanitizers make a long text slow. All cases that an inexact sort gets wrong always run. */
static void check_sampled_vector(const json_t *entry) {
    if (getenv("ROOKERY_TEST_SLOW") || json_object_get(entry, "wrong_hash_43_bit_sort") ||
        vector_number(json_object_get(entry, "stage2_size")) < 300000 ||
        vector_number(json_object_get(entry, "stage2_size")) > ASTROBWT_MAX_TEXT - 1000)
        check_vector(entry);
}

static void astrobwt_vectors_hold(void **state) {
    (void)state;
    vectors_each("astrobwt.json", "bwt", check_transform);
    vectors_each("astrobwt.json", "vectors", check_sampled_vector);
    vectors_each("astrobwt.json", "vectors", check_second_size);
}

static size_t suffixes_before(const uint8_t *text, size_t size, size_t suffix) {
    size_t count = 0;
    for (size_t other = 0; other <= size; other++) {
        int order = memcmp(text + other, text + suffix, size - MAX(other, suffix));
        count += order < 0 || (order == 0 && other > suffix);
    }
    return count;
}

/* Long runs of zeros are what a sort by a prefix of fixed length gets wrong. */
static void the_transform_is_exact_on_texts_that_repeat(void **state) {
    (void)state;
    void *scratch = must_alloc(astrobwt_algorithm.scratch_size, 1);
    uint64_t seed = 2;
    for (int round = 0; round < 40; round++) {
        uint8_t text[100];
        size_t size = random_below(&seed, sizeof text);
        for (size_t i = 0; i < size; i++)
            text[i] = random_below(&seed, 8) == 0;
        const uint8_t *transform = astrobwt_transform(text, size, scratch);
        for (size_t i = 0; i <= size; i++)
            assert_int_equal(transform[suffixes_before(text, size, i)], i > 0 ? text[i - 1] : 0);
    }
    free(scratch);
}

static void a_blob_has_43_to_407_bytes(void **state) {
    (void)state;
    const uint8_t bytes[HEADER_CAPACITY] = {0};
    const algorithm *both[] = {&cryptonight_algorithms[CRYPTONIGHT_1], &astrobwt_algorithm};
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        header hdr;
        error err;
        checked out;
        for (size_t size = 0; size <= sizeof bytes; size++) {
            bool fits = size >= 43 && size <= 407;
            assert_int_equal(both[i]->lay_out(NULL, bytes, size, &hdr, &err), fits);
            if (fits)
                assert_true(header_is_sound(&hdr) && hdr.size == size);
            else
                assert_int_equal(both[i]->verify(both[i], bytes, size, NULL, NULL, &out),
                                 VERIFY_HEADER_SIZE);
        }
        assert_contains(err.text, "has 512 bytes, and must have 43 to 407");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cryptonight_vectors_hold),
        cmocka_unit_test(cryptonight_needs_no_aes_instructions),
        cmocka_unit_test(the_root_is_exact_on_both_sides_of_a_square),
        cmocka_unit_test(astrobwt_vectors_hold),
        cmocka_unit_test(the_transform_is_exact_on_texts_that_repeat),
        cmocka_unit_test(a_blob_has_43_to_407_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
