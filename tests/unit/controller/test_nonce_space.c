#include "tests/unit/support.h"

#include "common/memory.h"
#include "tests/unit/controller/stage.h"

/* Takes a range, reserving as the ledger would. `disk` is the end of its last reservation. */
static bool take(nonce_space *space, uint64_t *disk, uint64_t wanted, nonce_range *range) {
    for (;;) {
        nonce_range need = nonce_space_need(space);
        if (need.count > 0) {
            uint64_t first = MAX(*disk, need.first);
            *disk = first + MIN(need.count, UINT64_MAX - first);
            nonce_space_supply(space, first);
        }
        if (nonce_space_take(space, wanted, range))
            return true;
        if (nonce_space_is_spent(space))
            return false;
    }
}

static void the_partitions_of_a_short_nonce_use_every_value_once(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (unsigned bits = 8; bits <= 16; bits += 8) {
        for (unsigned count = 1; count <= MAX_PARTITIONS; count++) {
            uint64_t next = 0;
            for (unsigned number = 1; number <= count; number++) {
                nonce_owner owner = {{number, count}, 1, random_next(&seed), 0};
                nonce_space space = nonce_space_make(bits, &owner, true);
                uint64_t disk = 0;
                for (nonce_range range; take(&space, &disk, 1 + random_below(&seed, 99), &range);) {
                    assert_int_equal(range.first, next);
                    next += range.count;
                }
            }
            assert_int_equal(next, UINT64_C(1) << bits);
        }
    }
}

static void no_value_is_taken_twice_across_partitions_and_restarts(void **state) {
    (void)state;
    enum { STARTS = 8, TAKES = 40 };
    static nonce_range ranges[MAX_PARTITIONS * STARTS * TAKES];
    uint64_t seed = 2;
    for (int round = 0; round < 400; round++) {
        unsigned bits = 8 * (1 + round % 8);
        unsigned partitions = 1 + random_below(&seed, MAX_PARTITIONS);
        size_t count = 0;
        for (unsigned number = 1; number <= partitions; number++) {
            uint64_t disk = 0;
            uint64_t start = round % 3 ? random_below(&seed, 1U << 31) : LANE_COUNT - STARTS / 2;
            for (int life = 0; life < STARTS; life++) {
                nonce_owner owner = {{number, partitions}, start++, random_next(&seed), round};
                nonce_space space = nonce_space_make(bits, &owner, random_below(&seed, 8) > 0);
                for (uint64_t i = random_below(&seed, TAKES); i < TAKES; i++) {
                    uint64_t wanted = 1 + (random_next(&seed) >> (1 + random_below(&seed, 63)));
                    nonce_range *range = &ranges[count];
                    if (!take(&space, &disk, wanted, range))
                        break;
                    assert_in_range(range->count, 1, wanted);
                    assert_in_range(range->first + range->count - 1, range->first,
                                    UINT64_MAX >> (64 - bits));
                    count++;
                }
            }
        }
        assert_disjoint(ranges, count);
    }
}

static void the_top_of_a_64_bit_nonce_does_not_wrap(void **state) {
    (void)state;
    nonce_space space = nonce_space_make(64, &(nonce_owner){{2, 2}, 1, 0, 0}, true);
    uint64_t disk = 0;
    uint64_t end = UINT64_C(1) << 63;
    for (nonce_range range; take(&space, &disk, UINT64_MAX, &range);) {
        assert_true(range.first >= end);
        end = range.first + range.count;
    }
    assert_int_equal(end, UINT64_MAX);
}

static void a_long_nonce_needs_no_disk_and_two_farms_begin_apart(void **state) {
    (void)state;
    nonce_range ranges[2];
    for (uint64_t farm = 0; farm < COUNT_OF(ranges); farm++) {
        nonce_space space = nonce_space_make(64, &(nonce_owner){{1, 1}, 1, farm << 40, 0}, true);
        assert_true(nonce_space_take(&space, 1000000, &ranges[farm]));
        assert_int_equal(nonce_space_need(&space).count, 0);
    }
    assert_disjoint(ranges, COUNT_OF(ranges));
}

static void a_block_is_asked_for_before_the_last_runs_out(void **state) {
    (void)state;
    nonce_space space = nonce_space_make(32, &(nonce_owner){{1, 1}, 1, 0, 0}, true);
    nonce_range range;
    assert_false(nonce_space_take(&space, 1, &range));
    nonce_space_supply(&space, 0);
    do
        assert_true(nonce_space_take(&space, 1000, &range));
    while (nonce_space_need(&space).count == 0);
    assert_true(space.open.count > 1000000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_partitions_of_a_short_nonce_use_every_value_once),
        cmocka_unit_test(no_value_is_taken_twice_across_partitions_and_restarts),
        cmocka_unit_test(the_top_of_a_64_bit_nonce_does_not_wrap),
        cmocka_unit_test(a_long_nonce_needs_no_disk_and_two_farms_begin_apart),
        cmocka_unit_test(a_block_is_asked_for_before_the_last_runs_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
