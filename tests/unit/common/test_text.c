#include "tests/unit/support.h"

#include <string.h>

#include "common/memory.h"
#include "common/text.h"

static void a_copy_never_cuts_a_character(void **state) {
    (void)state;
    char out[5];
    assert_true(text_copy(out, sizeof out, "a\xe2\x82\xac"));
    assert_string_equal(out, "a\xe2\x82\xac");
    assert_false(text_copy(out, sizeof out, "ab\xe2\x82\xac"));
    assert_string_equal(out, "ab");
    assert_false(text_copy(out, 1, "a"));
    assert_string_equal(out, "");
}

static void controls_and_broken_sequences_are_spelled_out(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"caf\xc3\xa9 \xf0\x9f\x90\xa6", "caf\xc3\xa9 \xf0\x9f\x90\xa6"},
        {"\x1b[2J\r\n\x7f", "\\x1b[2J\\x0d\\x0a\\x7f"},
        {"\xc2\x9b", "\\xc2\\x9b"},                   /* the one-character form of ESC [ */
        {"\xe2\x80\xa8", "\\xe2\\x80\\xa8"},          /* a line separator */
        {"\xc0\xaf", "\\xc0\\xaf"},                   /* overlong */
        {"\xed\xa0\x80", "\\xed\\xa0\\x80"},          /* a surrogate */
        {"\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80"}, /* past U+10FFFF */
        {"\xe2\x82", "\\xe2\\x82"},
    };
    char out[32];
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(text_printable(out, sizeof out, cases[i][0]), cases[i][1]);
}

static void any_bytes_become_utf_8_that_fits(void **state) {
    (void)state;
    uint64_t seed = 8;
    for (int i = 0; i < 20000; i++) {
        uint64_t bytes[2] = {random_next(&seed) | (i % 2 ? UINT64_C(0x8080808080808080) : 0), 0};
        char shown[40];
        char again[40];
        size_t capacity = 1 + random_below(&seed, sizeof shown);
        assert_true(strlen(text_printable(shown, capacity, (const char *)bytes)) < capacity);
        json_t *utf_8 = json_string(shown);
        assert_non_null(utf_8);
        json_decref(utf_8);
        assert_string_equal(text_printable(again, sizeof again, shown), shown);
    }
}

static void only_a_close_name_is_suggested(void **state) {
    (void)state;
    static const char *const names[] = {"password", "password_file", "user"};
    assert_string_equal(text_nearest("pasword", names, 3), "password");
    assert_string_equal(text_nearest("passwordFile", names, 3), "password_file");
    assert_string_equal(text_nearest("USER", names, 3), "user");
    assert_null(text_nearest("wallet", names, 3));
}

static void another_word_is_no_slip(void **state) {
    (void)state;
    static const char *const others[][2] = {
        {"etc", "mwc"},   {"max_memory_gib", "min_memory_gib"},
        {"for", "now"},   {"btc", "etc"},
        {"cn/r", "cn/2"}, {"until", "unit"},
    };
    static const char *const slips[][2] = {
        {"form", "from"},           {"rg", "rig"},
        {"grim", "grin"},           {"min-memory-gib", "min_memory_gib"},
        {"cukato32", "cuckatoo32"}, {"failbak_secends", "failback_seconds"},
    };
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_null(text_nearest(others[i][0], &others[i][1], 1));
    for (size_t i = 0; i < COUNT_OF(slips); i++)
        assert_ptr_equal(text_nearest(slips[i][0], &slips[i][1], 1), slips[i][1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_copy_never_cuts_a_character),
        cmocka_unit_test(controls_and_broken_sequences_are_spelled_out),
        cmocka_unit_test(any_bytes_become_utf_8_that_fits),
        cmocka_unit_test(only_a_close_name_is_suggested),
        cmocka_unit_test(another_word_is_no_slip),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
