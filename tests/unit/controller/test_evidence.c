#include "tests/unit/support.h"

#include <math.h>

#include "common/memory.h"
#include "controller/model/evidence.h"
#include "controller/work/meter.h"

/* The wait for the next solution of a Poisson process with one in each unit of time. */
static double next_gap(uint64_t *seed) {
    return -log((double)((random_next(seed) >> 11) + 1) * 0x1p-53);
}

/* Lets a GPU that finds this share of what it should mine until its condition changes, or for
 * `most` expected solutions. Returns whether it changed. */
static bool changes_within(evidence *s, double share, double most, uint64_t *seed) {
    bool before = s->suspected;
    while (most > 0 && s->suspected == before) {
        double gap = next_gap(seed) / share;
        evidence_add_claim(s, MIN(gap, most));
        most -= gap;
        if (most > 0 && s->suspected == before)
            evidence_add_proof(s, 1);
    }
    return s->suspected != before;
}

static void a_loss_of_30_percent_is_noticed_within_600_solutions_and_its_end_too(void **state) {
    (void)state;
    enum { GPUS = 4000 };
    uint64_t seed = 16;
    int noticed = 0;
    int cleared = 0;
    for (int gpu = 0; gpu < GPUS; gpu++) {
        evidence s = {0};
        if (!changes_within(&s, 0.7, SOLUTIONS_TO_NOTICE, &seed))
            continue;
        noticed++;
        assert_false(changes_within(&s, 0.7, SOLUTIONS_TO_NOTICE, &seed));
        cleared += changes_within(&s, 1, SOLUTIONS_TO_NOTICE, &seed);
    }
    print_message("of %d GPUs, %d were noticed and %d cleared\n", GPUS, noticed, cleared);
    assert_true(noticed >= GPUS * 95 / 100);
    assert_true(cleared >= noticed * 95 / 100);
}

/* Not seeing an alarm would not show how rare they are. The chance of reaching a score falls by e
 * with each unit, so how often 10 is reached tells how often the limit is. */
static void healthy_farm_of_1200_gpus_has_under_one_false_alarm_in_five_days(void **state) {
    (void)state;
    enum { GPUS = 1200, SOLUTIONS = 5 * 86400 / 10, LOWER = 10 };
    uint64_t seed = 1200;
    int climbs = 0;
    for (int gpu = 0; gpu < GPUS; gpu++) {
        evidence s = {0};
        bool climbed = false;
        for (int i = 0; i < SOLUTIONS; i++) {
            evidence_add_claim(&s, next_gap(&seed));
            climbs += !climbed && s.score >= LOWER;
            climbed = s.score >= LOWER || (climbed && s.score > 0.5);
            if (s.suspected)
                fail_msg("GPU %d is blamed", gpu);
            evidence_add_proof(&s, 1);
        }
    }
    evidence at_limit = {0};
    evidence_add_claim(&at_limit, 1e9);
    double alarms = climbs * exp(LOWER - at_limit.score);
    double at_fastest = alarms * 10 / evidence_unit(0, 1);
    print_message("%d climbs: %.3f alarms, or %.3f at the fastest\n", climbs, alarms, at_fastest);
    assert_true(climbs > 50 && at_fastest < 1);
}

static void equal_solutions_give_the_poisson_interval_of_the_tables(void **state) {
    (void)state;
    const struct {
        int solutions;
        double low, high;
    } tabled[] = {{0, 0, 3.689}, {1, 0.025, 5.572}, {10, 4.795, 18.39}, {100, 81.36, 121.63}};
    for (size_t i = 0; i < COUNT_OF(tabled); i++) {
        rate_meter meter = meter_start(0);
        for (int k = 0; k < tabled[i].solutions; k++)
            meter_add(&meter, 42, 86400 * SECOND);
        rate_interval got = meter_interval(&meter, 42, 86400 * SECOND);
        assert_true(fabs(got.low * 600 / 42 - tabled[i].low) < 0.03);
        assert_true(fabs(got.high * 600 / 42 - tabled[i].high) < 0.03);
    }
}

static void the_interval_holds_the_true_rate_95_times_in_100(void **state) {
    (void)state;
    enum { GPUS = 4000, RATE = 5 };
    uint64_t seed = 95;
    for (int seconds = 10; seconds < 4000; seconds *= 7) {
        int held = 0;
        for (int gpu = 0; gpu < GPUS; gpu++) {
            rate_meter meter = meter_start(0);
            double each = 42;
            /* Its target changes with each solution. */
            for (double at = next_gap(&seed) * each / RATE; at < seconds;) {
                meter_add(&meter, each, (instant)(at * SECOND));
                each = 42.0 * (double)(1 + random_below(&seed, 3));
                at += next_gap(&seed) * each / RATE;
            }
            rate_interval got = meter_interval(&meter, 3 * 42, seconds * SECOND);
            held += got.low <= RATE && RATE <= got.high;
        }
        assert_in_range(held, GPUS * 945 / 1000, seconds > 1000 ? GPUS * 975 / 1000 : GPUS);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loss_of_30_percent_is_noticed_within_600_solutions_and_its_end_too),
        cmocka_unit_test(healthy_farm_of_1200_gpus_has_under_one_false_alarm_in_five_days),
        cmocka_unit_test(equal_solutions_give_the_poisson_interval_of_the_tables),
        cmocka_unit_test(the_interval_holds_the_true_rate_95_times_in_100),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
