#include "tests/unit/support.h"

#include "agent/worker/progress.h"

/* Steps of 10 ms, with one unit finished every `period`, or none if that is 0. */
static void pass_time(speed_meter *m, duration length, duration period, bool working) {
    speed_meter_update(m, m->latest.finished, working, m->now);
    for (duration spent = 10 * MILLISECOND; spent <= length; spent += 10 * MILLISECOND)
        speed_meter_update(m, m->latest.finished + (period > 0 && spent % period == 0), working,
                           m->now + 10 * MILLISECOND);
}

static void the_rate_is_exact_between_finishes_and_follows_a_change(void **state) {
    (void)state;
    speed_meter m = {.now = 1000 * SECOND};
    pass_time(&m, 390 * MILLISECOND, 200 * MILLISECOND, true);
    assert_float_equal(speed_meter_rate(&m), 5, 1e-6);
    pass_time(&m, 30 * SECOND, 500 * MILLISECOND, true);
    assert_float_equal(speed_meter_rate(&m), 2, 1e-6);
}

static void waiting_for_leases_is_left_out_until_it_lasts(void **state) {
    (void)state;
    speed_meter m = {0};
    for (int i = 0; i < 20; i++) {
        pass_time(&m, 200 * MILLISECOND, 100 * MILLISECOND, true);
        pass_time(&m, SECOND, 0, false);
    }
    assert_float_equal(speed_meter_rate(&m), 10, 1e-6);
    pass_time(&m, 2 * SECOND, 0, false);
    assert_float_equal(speed_meter_rate(&m), 0, 1e-6);
}

static void a_stalled_device_does_not_keep_its_rate(void **state) {
    (void)state;
    speed_meter m = {0};
    pass_time(&m, 20 * SECOND, 100 * MILLISECOND, true);
    pass_time(&m, 100 * SECOND, 0, true);
    assert_true(speed_meter_rate(&m) < 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_rate_is_exact_between_finishes_and_follows_a_change),
        cmocka_unit_test(waiting_for_leases_is_left_out_until_it_lasts),
        cmocka_unit_test(a_stalled_device_does_not_keep_its_rate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
