#include "kernels/backlog.h"
#include "tests/unit/support.h"

static void batches_cover_each_lease_once(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int trial = 0; trial < 2000; trial++) {
        uint64_t length = 1 + random_below(&seed, 300);
        uint64_t first = trial % 2 ? UINT64_MAX - length + 1 : random_below(&seed, 2);
        backlog b = {0};
        assert_true(backlog_add(&b, &(lease){.first = first, .last = first + length - 1}));
        uint64_t covered = 0;
        uint64_t most = 1 + random_below(&seed, 100);
        for (lease batch; backlog_take(&b, most, &batch); covered += batch.last - batch.first + 1) {
            assert_int_equal(batch.first, first + covered);
            assert_in_range(batch.last - batch.first, 0, most - 1);
        }
        assert_int_equal(covered, length);
    }
}

static void leases_keep_their_order_within_a_bound(void **state) {
    (void)state;
    backlog b = {0};
    for (uint64_t id = 0; id < SOLVER_MAX_LEASES; id++)
        assert_true(backlog_add(&b, &(lease){.id = id}));
    assert_false(backlog_add(&b, &(lease){.id = 99}));
    backlog_remove(&b, 99);
    backlog_remove(&b, 3);
    lease batch;
    for (uint64_t id = 0; id < SOLVER_MAX_LEASES; id += id == 2 ? 2 : 1) {
        assert_true(backlog_take(&b, 1, &batch));
        assert_int_equal(batch.id, id);
    }
    assert_false(backlog_take(&b, 1, &batch));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(batches_cover_each_lease_once),
        cmocka_unit_test(leases_keep_their_order_within_a_bound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
