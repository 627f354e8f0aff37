#include "tests/unit/support.h"

#include "common/shared.h"

static void equal_texts_are_held_once_and_part_when_one_changes(void **state) {
    (void)state;
    const char *first = NULL, *second = NULL;
    assert_true(shared_set_text(&first, "RTX 3080", NULL));
    assert_true(shared_set_text(&second, "RTX 3080", first));
    assert_ptr_equal(first, second);
    assert_false(shared_set_text(&second, "RTX 3080", NULL));

    assert_true(shared_set_text(&first, "RTX 308", second));
    assert_string_equal(first, "RTX 308");
    shared_release(first);
    assert_string_equal(second, "RTX 3080");
    assert_true(shared_set_text(&second, second + 4, second));
    assert_string_equal(second, "3080");
    shared_release(second);
    shared_release(NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_texts_are_held_once_and_part_when_one_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
