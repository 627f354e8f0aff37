#include "tests/unit/support.h"

#include "agent/link/outbox.h"

typedef struct {
    size_t room, count;
    uint64_t first_number;
} recipient;

static bool take(void *context, const Wire__Solution *found) {
    recipient *r = context;
    if (r->count == r->room)
        return false;
    assert_int_equal(found->lease, 40);
    assert_int_equal(found->start_number, 3);
    assert_int_equal(found->score, 77);
    if (r->count++ == 0)
        r->first_number = found->number;
    return true;
}

static recipient flush(outbox *box, size_t controller, instant now, size_t room) {
    recipient r = {.room = room};
    outbox_flush(box, controller, now, take, &r);
    return r;
}

static void add(outbox *box, size_t controller) {
    Wire__Solution found = WIRE__SOLUTION__INIT;
    found.score = 77;
    outbox_add(box, &(lease_origin){controller, 3, 40}, &found);
}

static void a_solution_is_repeated_until_its_own_controller_acknowledges_it(void **state) {
    (void)state;
    outbox *box = outbox_open();
    add(box, 0);
    add(box, 1);
    add(box, 0);
    assert_int_equal(flush(box, 0, 0, 1).first_number, 1);
    assert_int_equal(flush(box, 0, 0, 9).first_number, 3);
    assert_int_equal(flush(box, 0, OUTBOX_RESEND_INTERVAL - 1, 9).count, 0);
    outbox_acknowledge(box, 1, 1);
    outbox_acknowledge(box, 0, 1 + OUTBOX_CAPACITY);
    assert_int_equal(flush(box, 0, OUTBOX_RESEND_INTERVAL, 9).count, 2);
    outbox_acknowledge(box, 0, 1);
    outbox_rewind(box, 0);
    assert_int_equal(flush(box, 0, OUTBOX_RESEND_INTERVAL, 9).first_number, 3);
    assert_int_equal(outbox_waiting(box, 0), 1);
    assert_int_equal(outbox_waiting(box, 1), 1);
    outbox_close(&box);
}

static void a_full_outbox_drops_and_counts_the_oldest(void **state) {
    (void)state;
    outbox *box = outbox_open();
    for (int i = 0; i < OUTBOX_CAPACITY; i++)
        add(box, 0);
    outbox_acknowledge(box, 0, 1);
    add(box, 0);
    assert_int_equal(outbox_dropped(box), 0);
    add(box, 0);
    assert_int_equal(outbox_dropped(box), 1);
    recipient r = flush(box, 0, 0, SIZE_MAX);
    assert_int_equal(r.count, OUTBOX_CAPACITY);
    assert_int_equal(r.first_number, 3);
    outbox_close(&box);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_solution_is_repeated_until_its_own_controller_acknowledges_it),
        cmocka_unit_test(a_full_outbox_drops_and_counts_the_oldest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
