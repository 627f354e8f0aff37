#include "tests/unit/support.h"

#include "agent/link/failover.h"

static void the_first_with_work_wins_and_without_work_nothing_moves(void **state) {
    (void)state;
    uplink_state list[] = {{false, true, 1, .partition_count = 3},
                           {true, true, 2, .partition_count = 3},
                           {true, true, 3, .partition_count = 3}};
    assert_int_equal(failover_choose(list, 3, 2), 1);
    list[1].has_work = false;
    assert_int_equal(failover_choose(list, 3, 1), 2);
    list[2].has_work = false;
    assert_int_equal(failover_choose(list, 3, 2), 2);
    assert_int_equal(failover_choose(list, 3, 0), 1);
    assert_int_equal(failover_choose(list, 1, 0), NO_CONTROLLER);
}

static void a_partition_that_may_overlap_an_earlier_one_is_barred(void **state) {
    (void)state;
    const uplink_state list[] = {{0},
                                 {false, false, 1, .partition_count = 2},
                                 {true, true, 1, .partition_count = 2},
                                 {true, true, 2, .partition_count = 3}};
    assert_int_equal(failover_overlap(list, 1), NO_CONTROLLER);
    assert_int_equal(failover_overlap(list, 2), 1);
    assert_int_equal(failover_overlap(list, 3), 1);
    assert_int_equal(failover_choose(list, 4, 2), NO_CONTROLLER);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_with_work_wins_and_without_work_nothing_moves),
        cmocka_unit_test(a_partition_that_may_overlap_an_earlier_one_is_barred),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
