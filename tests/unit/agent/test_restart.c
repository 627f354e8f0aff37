#include "tests/unit/support.h"

#include "agent/gpu/restart.h"

static void ten_failures_outlast_a_fault_of_eight_minutes(void **state) {
    (void)state;
    restart_policy r = {.max_failures = 10};
    instant now = 0;
    for (int failure = 0; failure < 9; failure++) {
        restart_policy_fail(&r, 0, now);
        now += SECOND << failure;
        assert_false(restart_policy_is_due(&r, now - 1));
        assert_true(restart_policy_is_due(&r, now));
    }
    assert_true(now > 480 * SECOND);
    restart_policy_fail(&r, 0, now);
    assert_false(restart_policy_is_due(&r, NEVER));

    restart_policy_reset(&r);
    assert_true(restart_policy_is_due(&r, now));
    restart_policy_fail(&r, 0, now);
    assert_true(restart_policy_is_due(&r, now + SECOND));
}

static void without_a_limit_it_is_tried_every_five_minutes(void **state) {
    (void)state;
    restart_policy r = {0};
    for (int failure = 0; failure < 100; failure++)
        restart_policy_fail(&r, 0, 0);
    assert_false(restart_policy_is_due(&r, 299 * SECOND));
    assert_true(restart_policy_is_due(&r, 300 * SECOND));
}

static void only_a_minute_of_mining_ends_a_row_of_failures(void **state) {
    (void)state;
    restart_policy r = {.max_failures = 2};
    for (uint64_t minutes = 1; minutes <= 20; minutes++) {
        restart_policy_fail(&r, minutes * 60000, 0);
        assert_true(restart_policy_is_due(&r, SECOND));
    }
    restart_policy_fail(&r, 21 * 60000 - 1, 86400 * SECOND);
    assert_true(r.set_aside);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ten_failures_outlast_a_fault_of_eight_minutes),
        cmocka_unit_test(without_a_limit_it_is_tried_every_five_minutes),
        cmocka_unit_test(only_a_minute_of_mining_ends_a_row_of_failures),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
