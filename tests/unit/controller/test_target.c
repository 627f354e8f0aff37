#include "tests/unit/support.h"

#include <endian.h>
#include <string.h>

#include "common/memory.h"
#include "controller/model/target.h"
#include "controller/work/meter.h"
#include "controller/work/sizing.h"

typedef unsigned __int128 u128;

static const algorithm cycles = {.work_per_solution = 42};

static uint64_t any_size(uint64_t *seed) {
    uint64_t value = random_next(seed) >> random_below(seed, 64);
    return MAX(value, 1);
}

static void a_score_meets_a_grin_target_when_a_node_would_accept_it(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        uint64_t difficulty = round < 100 ? (uint64_t)round + 1 : any_size(&seed);
        u256 target = target_of_grin_difficulty(difficulty);
        uint64_t top = UINT64_MAX / difficulty - 1 + random_below(&seed, 4);
        u128 nodes_view = ((u128)1 << 64) / MAX(top, 1);
        u256 score;
        memset(score.bytes, round % 2 ? 0xff : 0, sizeof score.bytes);
        top = htobe64(top);
        memcpy(score.bytes, &top, sizeof top);
        assert_int_equal(u256_compare(&score, &target) <= 0, nodes_view >= difficulty);
    }
}

static void a_plain_target_is_the_exact_quotient(void **state) {
    (void)state;
    uint64_t seed = 2;
    for (int round = 0; round < 20000; round++) {
        uint64_t difficulty = any_size(&seed);
        u256 target = target_of_difficulty(difficulty);
        u128 rest = 0;
        for (size_t i = 0; i < sizeof target.bytes; i++) {
            rest = rest << 8 | 0xff;
            assert_int_equal(target.bytes[i], rest / difficulty);
            rest %= difficulty;
        }
        double ratio = target_difficulty(&target) / (double)difficulty;
        assert_true(ratio > 1 - 1e-12 && ratio < 1 + 1e-12);
    }
    u256 easiest = u256_max();
    assert_memory_equal(target_of_difficulty(0).bytes, easiest.bytes, sizeof easiest);
    assert_memory_equal(target_of_grin_difficulty(0).bytes, easiest.bytes, sizeof easiest);
}

static void a_lease_target_gives_enough_solutions_and_never_too_many(void **state) {
    (void)state;
    uint64_t seed = 3;
    for (int round = 0; round < 20000; round++) {
        double rate = (double)(any_size(&seed) >> 20);
        u256 pools = target_of_grin_difficulty(any_size(&seed));
        u256 target = sizing_lease_target(&cycles, rate, 10 * SECOND, &pools);
        double solutions = rate / 42 / target_difficulty(&target);
        assert_true(solutions <= MAX_SOLUTIONS_PER_SECOND * 1.000001);
        assert_true(solutions >= MIN(rate / 42, 0.1) * 0.999999);
        if (rate / 42 / target_difficulty(&pools) < MAX_SOLUTIONS_PER_SECOND)
            assert_true(u256_compare(&target, &pools) >= 0);
    }
}

static void a_claim_counts_only_as_far_as_it_is_proved(void **state) {
    (void)state;
    assert_int_equal(sizing_lease_count(&cycles, sizing_trusted_rate(&cycles, 1e300, 0)), 672);
    assert_int_equal(sizing_lease_count(&cycles, sizing_trusted_rate(&cycles, 1e300, 1000)), 40672);
    assert_int_equal(sizing_lease_count(&cycles, sizing_trusted_rate(&cycles, 900, 1000)), 9000);
    assert_int_equal(sizing_lease_count(&cycles, 1e300), UINT64_C(1) << 63);
}

static void solutions_grow_rarer_in_a_large_or_busy_farm(void **state) {
    (void)state;
    assert_int_equal(sizing_solution_interval(1200, 0), 10 * SECOND);
    assert_int_equal(sizing_solution_interval(80000, 0), 80 * SECOND);
    assert_int_equal(sizing_solution_interval(1200, 2048), 30 * SECOND);
}

static void the_proved_rate_is_right_from_the_start_and_fades(void **state) {
    (void)state;
    rate_meter meter = meter_start(0);
    instant now = 0;
    while (now < 3600 * SECOND) {
        now += 7 * SECOND;
        meter_add(&meter, 42, now);
        assert_float_equal(meter_rate(&meter, now), 6, 0.05);
    }
    assert_true(meter_rate(&meter, 2 * now) < 0.02);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_score_meets_a_grin_target_when_a_node_would_accept_it),
        cmocka_unit_test(a_plain_target_is_the_exact_quotient),
        cmocka_unit_test(a_lease_target_gives_enough_solutions_and_never_too_many),
        cmocka_unit_test(a_claim_counts_only_as_far_as_it_is_proved),
        cmocka_unit_test(solutions_grow_rarer_in_a_large_or_busy_farm),
        cmocka_unit_test(the_proved_rate_is_right_from_the_start_and_fades),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
