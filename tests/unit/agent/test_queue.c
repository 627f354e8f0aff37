#include "tests/unit/support.h"

#include <stdlib.h>

#include "agent/gpu/queue.h"
#include "kernels/solver.h"

static void add(lease_queue *q, size_t controller, uint64_t id, size_t alg, instant expires) {
    const lease_terms terms = {{controller, 1, id}, algorithm_at(alg), expires};
    const lease work = {.first = id, .last = id, .header = {.size = 8, .nonce = {{0, 8, true}}}};
    assert_true(queue_add(q, &terms, &work));
}

static const Wire__Work *next_orders(lease_queue *q, size_t alg, lease_message *out) {
    lease_message_init(out);
    queue_write_message(q, algorithm_at(alg), "cpu0", out);
    return &out->work;
}

static void a_lease_survives_the_trip_to_a_worker(void **state) {
    (void)state;
    lease sent = {.id = 7, .first = 5, .last = (UINT64_C(1) << 56) - 1, .target = {{1, 2, 3}}};
    sent.header = (header){{9, 8, 7}, 180, .nonce = {{140, 4, false}, {144, 3, true}}};
    lease_message out;
    lease_message_init(&out);
    lease_message_add_lease(&out, &sent, "cuckatoo15", "cpu0");
    size_t size = 0;
    uint8_t *bytes = message_pack(&out.message.base, &size);
    error err;
    Wire__Down *message = message_unpack_down(bytes, size, &err);
    assert_non_null(message);
    lease got;
    assert_true(lease_from_wire(message->work, message->work->leases[0], &got, &err));
    assert_true(got.id == sent.id && got.first == sent.first && got.last == sent.last);
    assert_int_equal(u256_compare(&got.target, &sent.target), 0);
    header_set_nonce(&got.header, 0x01020304050607);
    header_set_nonce(&sent.header, 0x01020304050607);
    assert_int_equal(got.header.size, sent.header.size);
    assert_memory_equal(got.header.bytes, sent.header.bytes, sent.header.size);
    message_free(&message->base);
    free(bytes);
}

static void a_cancellation_reaches_its_own_lease_once_and_can_harden(void **state) {
    (void)state;
    lease_queue q = {0};
    lease_message out;
    add(&q, 0, 5, 0, NEVER);
    add(&q, 1, 5, 0, NEVER);
    assert_int_equal(next_orders(&q, 0, &out)->n_leases, 2);
    for (int abort_now = 0; abort_now <= 1; abort_now++) {
        queue_cancel(&q, &(lease_origin){0, 2, 5}, true); /* another start's lease */
        queue_cancel(&q, &(lease_origin){1, 1, 5}, abort_now);
        assert_int_equal(next_orders(&q, 0, &out)->n_cancels, 1);
        assert_int_equal(out.cancels[0].lease, 2);
        assert_int_equal(out.cancels[0].abort_now, abort_now);
        queue_cancel(&q, &(lease_origin){1, 1, 5}, false);
        assert_int_equal(next_orders(&q, 0, &out)->n_cancels, 0);
    }
}

static void leases_wait_for_their_algorithm_and_expire_meanwhile(void **state) {
    (void)state;
    lease_queue q = {0};
    lease_message out;
    add(&q, 0, 1, 1, 10);
    add(&q, 0, 2, 0, 20);
    queue_expire(&q, 9);
    assert_int_equal(next_orders(&q, 0, &out)->n_leases, 0);
    assert_ptr_equal(queue_next_algorithm(&q), algorithm_at(1));
    queue_expire(&q, 10);
    assert_int_equal(next_orders(&q, 0, &out)->n_leases, 1);
    assert_false(queue_worker_is_short(&q));
    queue_worker_asked(&q, 1);
    assert_true(queue_worker_is_short(&q));
    queue_expire(&q, 20);
    assert_int_equal(next_orders(&q, 0, &out)->n_cancels, 1);
    assert_false(out.cancels[0].abort_now);
}

/* A worker that finishes, asks and dies at random. */
static void no_lease_is_handed_twice_and_no_solver_overfilled(void **state) {
    (void)state;
    lease_queue q = {0};
    lease_message out;
    uint64_t seed = 1, added = 0, handed = 0, newest = 0, open = 0;
    for (int step = 0; step < 20000; step++) {
        uint64_t event = random_below(&seed, 100);
        if (event < 45 && q.waiting_count < QUEUE_MAX_WAITING) {
            add(&q, 0, ++added, 0, NEVER);
        } else if (event == 99) {
            queue_worker_ended(&q);
            open = 0;
        } else if (open > 0 && --open <= 1) {
            queue_worker_asked(&q, newest);
        }
        const Wire__Work *work = next_orders(&q, 0, &out);
        for (size_t i = 0; i < work->n_leases; i++, open++) {
            newest = work->leases[i]->id;
            assert_int_equal(work->leases[i]->first, ++handed);
            assert_int_equal(queue_origin(&q, newest)->id, handed);
        }
        assert_true(open <= SOLVER_MAX_LEASES);
        assert_true(open > 0 || q.waiting_count == 0);
    }
    assert_true(handed > 5000);
    assert_null(queue_origin(&q, newest + 1));
    assert_null(queue_origin(&q, newest - QUEUE_REMEMBERED));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lease_survives_the_trip_to_a_worker),
        cmocka_unit_test(a_cancellation_reaches_its_own_lease_once_and_can_harden),
        cmocka_unit_test(leases_wait_for_their_algorithm_and_expire_meanwhile),
        cmocka_unit_test(no_lease_is_handed_twice_and_no_solver_overfilled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
