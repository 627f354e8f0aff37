/* The solver of the hash algorithms, on PoCL. */
#include <sodium.h>

#include "kernels/solver.h"
#include "tests/unit/kernels/driver.h"
#include "tests/unit/kernels/solving.h"
#include "tests/unit/support.h"

typedef struct {
    const algorithm *alg;
    lease work;
    uint64_t next; /* every winner below this has been delivered */
    driver_habits *driver;
    solver *s;
} scanning;

static scanning open_scanning(void) {
    error err;
    device cpu;
    scanning t = {.alg = algorithm_find("blake3-decred", &err), .driver = driver_reset(&cpu)};
    const uint8_t bytes[HEADER_CAPACITY] = "any header";
    assert_true(t.alg->lay_out(NULL, bytes, t.alg->header_size, &t.work.header, &err));
    t.work.header.nonce[1] = (field){148, 4, false};
    t.work.target = u256_max();
    solving_open(&t.s, t.alg, &cpu, (solver_options){.launch_time = 60 * SECOND});
    return t;
}

static bool wins(const scanning *t, uint64_t nonce) {
    checked out;
    assert_int_equal(algorithm_verify(t->alg, &t->work.header, nonce, NULL, NULL, &out), VERIFY_OK);
    return u256_compare(&out.score, &t->work.target) <= 0;
}

static void take(void *context, const solution *result) {
    scanning *t = context;
    assert_in_range(result->nonce, t->next, t->work.last);
    while (t->next < result->nonce)
        assert_false(wins(t, t->next++));
    assert_true(wins(t, t->next++));
}

/* A list is expected nine tenths full, so about one launch in twenty overflows and is redone. */
static void every_winner_comes_once_and_in_order(void **state) {
    (void)state;
    scanning t = open_scanning();
    t.work.target.bytes[0] = 0x1f;
    t.next = t.work.first = (UINT64_C(7) << 32) - 100001;
    t.work.last = t.work.first + 199999;
    solving_search(t.s, &t.work, (solution_sink){take, &t});
    while (t.next <= t.work.last)
        assert_false(wins(&t, t.next++));
    assert_int_equal(solver_get_progress(t.s).finished, 200000);
    assert_true(t.driver->nonces_launched > 200000);
    solver_close(&t.s);
}

static void the_self_test_catches_a_sick_gpu(void **state) {
    (void)state;
    scanning t = open_scanning();
    error err;
    assert_true(solver_self_test(t.s, &err));
    t.driver->garbles_keys = true;
    assert_false(solver_self_test(t.s, &err));
    assert_contains(err.text, "gave a wrong result");
    solver_close(&t.s);
}

static void a_range_outside_the_nonce_field_is_refused(void **state) {
    (void)state;
    scanning t = open_scanning();
    t.work.header.nonce[0].offset = 144;
    assert_true(solver_add(t.s, &t.work));
    error err;
    assert_false(solver_step(t.s, &(solution_sink){take, &t}, &err));
    assert_contains(err.text, "whose range begins with the nonce field");
    solver_close(&t.s);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_winner_comes_once_and_in_order),
        cmocka_unit_test(the_self_test_catches_a_sick_gpu),
        cmocka_unit_test(a_range_outside_the_nonce_field_is_refused),
    };
    return sodium_init() < 0 ? 1 : cmocka_run_group_tests(tests, NULL, NULL);
}
