#include "tests/unit/support.h"

#include "agent/gpu/restart.h"

static void the_second_refusal_begins_a_shortage_that_ends_by_itself(void **state) {
    (void)state;
    memory_shortage s = {0};
    assert_false(memory_shortage_note(&s, 5000, SECOND));
    assert_int_equal(memory_shortage_bytes(&s, 2 * SECOND), 0);
    assert_true(memory_shortage_note(&s, 5000, 3 * SECOND));
    assert_int_equal(memory_shortage_bytes(&s, 2 * SECOND + SHORTAGE_TIME), 5000);
    assert_int_equal(memory_shortage_bytes(&s, 3 * SECOND + SHORTAGE_TIME), 0);
    memory_shortage_note_success(&s, 4999);
    assert_true(memory_shortage_note(&s, 5000, 2 * SHORTAGE_TIME));
    memory_shortage_note_success(&s, 5000);
    assert_false(memory_shortage_note(&s, 5000, 4 * SHORTAGE_TIME));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_second_refusal_begins_a_shortage_that_ends_by_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
