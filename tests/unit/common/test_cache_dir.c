#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/cache_dir.h"
#include "common/file.h"
#include "common/memory.h"
#include "tests/unit/support.h"

static void trimming_removes_the_least_used_of_its_own_files(void **state) {
    (void)state;
    char directory[] = "/tmp/rookery-test-XXXXXX";
    assert_non_null(mkdtemp(directory));
    const char *names[] = {"notes.txt", "a.v1", "b.v1", "c.v1", "d.v1"};
    const bool stays[] = {true, true, false, false, true};
    char *paths[COUNT_OF(names)];
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        error err;
        paths[i] = must_format("%s/%s", directory, names[i]);
        assert_true(file_replace(paths[i], "0123456789", 10, 0600, &err));
        const struct timespec times[2] = {{.tv_sec = 1000}, {.tv_sec = 1000 + (time_t)i}};
        assert_int_equal(utimensat(AT_FDCWD, paths[i], times, 0), 0);
    }
    cache_dir_touch(paths[1]);
    cache_dir_trim(directory, "*.v1", 29);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_int_equal(unlink(paths[i]) == 0, stays[i]);
        free(paths[i]);
    }
    assert_int_equal(rmdir(directory), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(trimming_removes_the_least_used_of_its_own_files)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
