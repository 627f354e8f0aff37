#include "tests/unit/support.h"

#include "controller/model/credit.h"

static const algorithm cycles = {.work_per_solution = 42};
static const algorithm hashes = {.work_per_solution = 1};

static u256 grin_target(uint64_t difficulty) {
    u256 target = u256_max();
    uint64_t top = difficulty == 1 ? UINT64_MAX : (uint64_t)(((credit)1 << 64) / difficulty);
    for (int i = 0; i < 8; i++)
        target.bytes[i] = (uint8_t)(top >> (56 - 8 * i));
    return target;
}

static void a_grin_share_proves_42_graphs_for_each_unit_of_difficulty(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (uint64_t i = 1; i < 2000; i++) {
        uint64_t difficulty = i < 1000 ? i : 1 + random_below(&seed, 100000000);
        u256 target = grin_target(difficulty);
        assert_int_equal(credit_for(&cycles, &target), 42 * difficulty);
    }
}

static void each_leading_zero_bit_doubles_credit_until_it_saturates(void **state) {
    (void)state;
    u256 target = u256_max();
    for (int zeros = 0; zeros < 256; zeros++) {
        assert_true(credit_for(&hashes, &target) ==
                    (zeros < 128 ? (credit)1 << zeros : ~(credit)0));
        target.bytes[zeros / 8] >>= 1;
    }
    assert_true(credit_for(&cycles, &target) == ~(credit)0);
}

static void text_holds_all_128_bits(void **state) {
    (void)state;
    char text[CREDIT_TEXT_SIZE];
    credit value = 0;
    assert_string_equal(credit_format(0, text), "0");
    assert_string_equal(credit_format(~(credit)0, text), "340282366920938463463374607431768211455");
    assert_true(credit_parse(text, &value) && value == ~(credit)0);
    assert_false(credit_parse("340282366920938463463374607431768211456", &value));
    assert_false(credit_parse("", &value));
    assert_false(credit_parse("-1", &value));
    assert_false(credit_parse("1e3", &value));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_grin_share_proves_42_graphs_for_each_unit_of_difficulty),
        cmocka_unit_test(each_leading_zero_bit_doubles_credit_until_it_saturates),
        cmocka_unit_test(text_holds_all_128_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
