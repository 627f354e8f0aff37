/* Autolykos2's verifier against its vectors. */
#include <sodium.h>
#include <stdlib.h>

#include "pow/autolykos2.h"
#include "tests/unit/support.h"

static const algorithm *const autolykos2 = &autolykos2_algorithms[AUTOLYKOS2];

static uint32_t number_in(const json_t *entry, const char *key) {
    return (uint32_t)vector_number(json_object_get(entry, key));
}

static void assert_bytes(const json_t *entry, const char *key, const uint8_t *bytes, size_t size) {
    uint8_t expected[32];
    assert_int_equal(vector_bytes(entry, key, expected, sizeof expected), size);
    assert_memory_equal(bytes, expected, size);
}

static void assert_element(const json_t *entry, const char *index_key, const char *key) {
    uint8_t element[AUTOLYKOS2_ELEMENT_SIZE];
    autolykos2_element(number_in(entry, "height"), number_in(entry, index_key), element);
    assert_int_equal(element[0], 0);
    assert_bytes(entry, key, element + 1, sizeof element - 1);
}

static u256 score_of(const algorithm *alg, const json_t *entry, const char *nonce_key) {
    uint8_t bytes[HEADER_HASH_SIZE];
    header hdr;
    error err;
    checked out;
    vector_bytes(entry, "msg", bytes, sizeof bytes);
    assert_true(alg->lay_out(NULL, bytes, sizeof bytes, &hdr, &err));
    hdr.height = number_in(entry, "height");
    const uint64_t nonce = strtoull(vector_text(entry, nonce_key), NULL, 16);
    assert_int_equal(epoch_verify(alg, NULL, &hdr, nonce, NULL, &out), VERIFY_OK);
    return out.score;
}

static void check_size(const json_t *entry) {
    epoch e;
    error err;
    assert_true(epoch_of_height(autolykos2, number_in(entry, "height"), &e, &err));
    assert_int_equal(e.rows, number_in(entry, "N"));
}

static void check_element(const json_t *entry) {
    assert_element(entry, "index", "element");
}

static void check_hash(const json_t *entry) {
    check_size(entry);
    assert_element(entry, "first_index", "first_element");
    const u256 score = score_of(autolykos2, entry, "nonce");
    assert_bytes(entry, "hit", score.bytes, sizeof score.bytes);
    u256 target = u256_max();
    if (json_object_get(entry, "target"))
        vector_bytes(entry, "target", target.bytes, sizeof target.bytes);
    assert_true(u256_compare(&score, &target) < 0);
}

static void tables_have_their_sizes_and_elements(void **state) {
    (void)state;
    vectors_each("autolykos2.json", "table_size", check_size);
    vectors_each("autolykos2.json", "elements", check_element);
}

static void every_hash_holds(void **state) {
    (void)state;
    vectors_each("autolykos2.json", "hashes", check_hash);
    json_t *file = vectors_load("autolykos2.json");
    const json_t *toy = json_object_get(file, "toy");
    const u256 score = score_of(&autolykos2_algorithms[AUTOLYKOS2_TOY], toy, "first_nonce");
    assert_bytes(toy, "first_hit", score.bytes, sizeof score.bytes);
    json_decref(file);
}

static void each_height_has_its_own_table_up_to_the_last(void **state) {
    (void)state;
    const uint32_t height = autolykos2->dataset->max_height;
    epoch last, before;
    error err;
    assert_true(epoch_of_height(autolykos2, height, &last, &err));
    assert_true(epoch_of_height(autolykos2, height - 1, &before, &err));
    assert_int_equal(last.rows, before.rows);
    assert_false(epoch_same(&last, &before));
    assert_false(epoch_of_height(autolykos2, height + 1, &last, &err));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tables_have_their_sizes_and_elements),
        cmocka_unit_test(every_hash_holds),
        cmocka_unit_test(each_height_has_its_own_table_up_to_the_last),
    };
    return sodium_init() < 0 ? 1 : cmocka_run_group_tests(tests, NULL, NULL);
}
