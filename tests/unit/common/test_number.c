/* Numbers, bytes and times, to and from text. */
#include "tests/unit/support.h"

#include "common/clock.h"
#include "common/hex.h"
#include "common/memory.h"
#include "common/number.h"
#include "common/u256.h"

static void whole_numbers_are_digits_and_nothing_else(void **state) {
    (void)state;
    uint64_t value = 0;
    assert_true(number_parse_u64("18446744073709551615", &value) && value == UINT64_MAX);
    assert_true(number_parse_u64("010", &value) && value == 10);
    static const char *const bad[] = {"18446744073709551616", "", "-1", "+1", " 1", "0x1", "1.0"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(number_parse_u64(bad[i], &value));
}

static void decimals_are_plain(void **state) {
    (void)state;
    double value = 0;
    assert_true(number_parse_decimal("7.5", &value) && value == 7.5);
    static const char *const bad[] = {"", ".", "1.2.3", "7,5", "-1", "1e3", "inf", "nan"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(number_parse_decimal(bad[i], &value));
}

static void sizes_rates_and_times_are_written_for_people(void **state) {
    (void)state;
    char text[NUMBER_TEXT_SIZE];
    assert_string_equal(number_format_bytes(12 * MIB, text), "12.0 MiB");
    assert_string_equal(number_format_bytes(7 * GIB + 512 * MIB, text), "7.5 GiB");
    assert_string_equal(number_format_rate(5.2, "graphs", text), "5.20 graphs/s");
    assert_string_equal(number_format_rate(4200, "graphs", text), "4200 graphs/s");
    assert_string_equal(number_format_rate(37.1e9, "H", text), "37.1 GH/s");
    char time[TIME_TEXT_SIZE];
    assert_string_equal(clock_format(1769851800250, time), "2026-01-31T09:30:00.250Z");
    assert_string_equal(clock_format(-1, time), "1969-12-31T23:59:59.999Z");
}

static void hex_takes_either_case_and_names_each_fault(void **state) {
    (void)state;
    uint8_t bytes[3];
    char text[7];
    size_t size = 0;
    error err;
    assert_true(hex_decode("09aFf0", bytes, sizeof bytes, &size, &err) && size == 3);
    assert_memory_equal(bytes, "\x09\xaf\xf0", 3);
    assert_string_equal(hex_encode(bytes, size, text), "09aff0");
    static const char *const bad[][2] = {
        {"0g", "position 2"}, {"abc", "odd"}, {"00112233", "most 3"}};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_false(hex_decode(bad[i][0], bytes, sizeof bytes, &size, &err));
        assert_contains(err.text, bad[i][1]);
    }
}

static void the_first_byte_of_a_u256_counts_most(void **state) {
    (void)state;
    u256 small = u256_max();
    small.bytes[0] = 0x7f;
    u256 large = {{0x80}};
    assert_true(u256_compare(&small, &large) < 0 && u256_compare(&large, &small) > 0);
    char text[U256_TEXT_SIZE];
    error err;
    assert_true(u256_parse(u256_format(&small, text), &large, &err));
    assert_int_equal(u256_compare(&small, &large), 0);
    assert_memory_equal(text, "7fff", 4);
    assert_false(u256_parse(text + 2, &large, &err));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whole_numbers_are_digits_and_nothing_else),
        cmocka_unit_test(decimals_are_plain),
        cmocka_unit_test(sizes_rates_and_times_are_written_for_people),
        cmocka_unit_test(hex_takes_either_case_and_names_each_fault),
        cmocka_unit_test(the_first_byte_of_a_u256_counts_most),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
