#include "tests/unit/support.h"

#include "agent/gpu/watchdog.h"

/* Gives up after an hour. */
static int64_t seconds_allowed(device_kind kind, worker_phase phase) {
    watchdog w = {.kind = kind};
    watchdog_enter(&w, phase);
    instant now = 0;
    while (now < 3600 * SECOND && !watchdog_is_overdue(&w, now))
        now += 100 * MILLISECOND;
    return now / SECOND;
}

static void a_slow_build_gets_far_longer_than_a_silent_worker(void **state) {
    (void)state;
    assert_in_range(seconds_allowed(DEVICE_DISCRETE, WORKER_READY), 10, 15);
    assert_in_range(seconds_allowed(DEVICE_DISCRETE, WORKER_TESTING), 60, 120);
    assert_in_range(seconds_allowed(DEVICE_CPU, WORKER_TESTING), 600, 900);
    assert_in_range(seconds_allowed(DEVICE_DISCRETE, WORKER_BUILDING), 600, 900);
    assert_int_equal(seconds_allowed(DEVICE_DISCRETE, NO_WORKER), 3600);
}

static void a_suspended_rig_blames_no_worker(void **state) {
    (void)state;
    watchdog w = {0};
    watchdog_enter(&w, WORKER_READY);
    assert_false(watchdog_is_overdue(&w, 3600 * SECOND));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slow_build_gets_far_longer_than_a_silent_worker),
        cmocka_unit_test(a_suspended_rig_blames_no_worker),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
