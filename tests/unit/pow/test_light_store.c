#include <glob.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/file.h"
#include "common/memory.h"
#include "pow/ethash.h"
#include "pow/light_store.h"
#include "tests/unit/support.h"

static epoch small_epoch(uint32_t number) {
    epoch e = ethash_toy_shape(0);
    e.number = e.seed_steps = number;
    return e;
}

static bool is_right(const light_cache *cache, const epoch *e) {
    light_cache *own = light_cache_new(e, NULL);
    const size_t size = light_cache_size(e) - offsetof(light_cache, head);
    const bool right = memcmp(cache->head, own->head, size) == 0;
    free(own);
    return right;
}

static void a_held_cache_is_never_displaced(void **state) {
    (void)state;
    const epoch e[] = {small_epoch(0), small_epoch(1), small_epoch(2)};
    light_store *store = light_store_new(2, NULL);
    const light_cache *first = light_store_wait(store, &e[0]);
    const light_cache *second = light_store_wait(store, &e[1]);
    assert_null(light_store_try(store, &e[2], NULL));
    light_store_release(store, second);
    const light_cache *third = light_store_wait(store, &e[2]);
    assert_true(is_right(first, &e[0]) && is_right(third, &e[2]));
    light_store_release(store, first);
    light_store_release(store, third);
    assert_ptr_equal(light_store_try(store, &e[0], NULL), first);
    light_store_release(store, first);
    assert_null(light_store_try(store, &e[1], NULL));
    assert_ptr_equal(light_store_try(store, &e[0], NULL), first);
    light_store_release(store, first);
    light_store_free(&store);
}

/* Returns the inode of the directory's one file, which a new build replaces; or 0. */
static ino_t use_directory(const char *directory, char **path) {
    const epoch e = small_epoch(3);
    light_store *store = light_store_new(1, directory);
    const light_cache *cache = light_store_wait(store, &e);
    char *pattern = must_format("%s/*", directory);
    glob_t files = {0};
    struct stat about = {0};
    if (is_right(cache, &e) && glob(pattern, 0, NULL, &files) == 0 && files.gl_pathc == 1 &&
        stat(files.gl_pathv[0], &about) == 0 && path)
        *path = must_copy(files.gl_pathv[0]);
    globfree(&files);
    free(pattern);
    light_store_release(store, cache);
    light_store_free(&store);
    return about.st_ino;
}

static void processes_build_a_cache_once_and_again_if_damaged(void **state) {
    (void)state;
    enum { WORKERS = 8 };
    char directory[] = "/tmp/rookery-test-XXXXXX", *path = NULL;
    assert_non_null(mkdtemp(directory));
    int reports[2];
    assert_int_equal(pipe(reports), 0);
    for (int i = 0; i < WORKERS; i++) {
        if (fork() == 0) {
            const ino_t seen = use_directory(directory, NULL);
            _exit(write(reports[1], &seen, sizeof seen) != sizeof seen);
        }
    }
    close(reports[1]);
    while (wait(NULL) > 0)
        continue;
    const ino_t first = use_directory(directory, &path);
    assert_true(first > 0);
    for (int i = 0; i < WORKERS; i++) {
        ino_t seen = 0;
        assert_int_equal(read(reports[0], &seen, sizeof seen), sizeof seen);
        assert_int_equal(seen, first);
    }
    close(reports[0]);

    error err;
    size_t size;
    char *bytes = file_read(path, 1 << 20, &size, &err);
    bytes[size - 1] ^= 1;
    assert_true(file_replace(path, bytes, size, 0600, &err));
    assert_true(use_directory(directory, NULL) > 0);
    assert_true(file_replace(path, bytes, size / 2, 0600, &err));
    assert_true(use_directory(directory, NULL) > 0);
    assert_int_equal(unlink(path) | rmdir(directory), 0);
    free(bytes);
    free(path);
}

static void a_directory_that_cannot_be_used_costs_only_memory(void **state) {
    (void)state;
    const epoch e = small_epoch(0);
    light_store *store = light_store_new(1, "/dev/null/cache");
    const light_cache *cache = light_store_wait(store, &e);
    assert_true(is_right(cache, &e));
    light_store_release(store, cache);
    light_store_free(&store);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(processes_build_a_cache_once_and_again_if_damaged),
        cmocka_unit_test(a_held_cache_is_never_displaced),
        cmocka_unit_test(a_directory_that_cannot_be_used_costs_only_memory),
    };
    return sodium_init() < 0 ? 1 : cmocka_run_group_tests(tests, NULL, NULL);
}
