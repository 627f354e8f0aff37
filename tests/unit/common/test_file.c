#include "tests/unit/support.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"

static mode_t mode_of(const char *path) {
    struct stat found;
    assert_int_equal(stat(path, &found), 0);
    return found.st_mode & 0777;
}

static void a_file_is_replaced_whole_and_read_within_a_limit(void **state) {
    (void)state;
    char bytes[10000];
    memset(bytes, 'x', sizeof bytes);
    size_t size = 0;
    error err;
    assert_true(file_replace("key", "old", 3, 0644, &err));
    assert_true(file_replace("key", bytes, sizeof bytes, 0600, &err));
    assert_int_equal(mode_of("key"), 0600);
    char *content = file_read("key", sizeof bytes, &size, &err);
    assert_true(content && size == sizeof bytes && strspn(content, "x") == size && !content[size]);
    free(content);
    assert_null(file_read("key", sizeof bytes - 1, NULL, &err));
    assert_int_equal(errno, EFBIG);
    assert_false(file_make_directory("key", 0700, &err));
    assert_int_equal(unlink("key"), 0);
    assert_null(file_read("key", 1, NULL, &err));
    assert_int_equal(errno, ENOENT);
    assert_contains(err.text, "key");
}

static void a_directory_is_made_with_its_parents(void **state) {
    (void)state;
    error err;
    assert_true(file_make_directory("a/b//", 0700, &err));
    assert_true(file_make_directory("a/b", 0755, &err));
    assert_int_equal(mode_of("a/b"), 0700);
    assert_false(file_replace("a/b", "x", 1, 0600, &err));
    assert_null(file_read("a/b", 1, NULL, &err));
    /* Neither could be removed if the failure had left its draft behind. */
    assert_true(rmdir("a/b") == 0 && rmdir("a") == 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_is_replaced_whole_and_read_within_a_limit),
        cmocka_unit_test(a_directory_is_made_with_its_parents),
    };
    char folder[] = "/tmp/rookery-test-XXXXXX";
    if (!mkdtemp(folder) || chdir(folder) != 0)
        return 1;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    return failures || rmdir(folder) != 0;
}
