/* A cmocka fixture whose state is the path of an empty directory. */
#pragma once

int scratch_make(void **state);
int scratch_remove(void **state);

#define scratch_test(test) cmocka_unit_test_setup_teardown(test, scratch_make, scratch_remove)
