#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/file.h"
#include "common/memory.h"
#include "kernels/opencl/program.h"
#include "tests/unit/kernels/driver.h"
#include "tests/unit/support.h"

static void build(const opencl_context *c, const char *definitions, const char *cache) {
    error err;
    cl_program program = program_build(c, "__kernel void k(__global int *p) { *p = N; }",
                                       definitions, cache, &(opencl_fault){.err = &err});
    assert_non_null(program);
    cl_kernel kernel = clCreateKernel(program, "k", NULL);
    assert_non_null(kernel);
    clReleaseKernel(kernel);
    clReleaseProgram(program);
}

static void damage(const char *path) {
    error err;
    size_t size;
    char *bytes = file_read(path, 1 << 26, &size, &err);
    assert_non_null(bytes);
    bytes[size / 2] ^= 1;
    assert_true(file_replace(path, bytes, size, 0600, &err));
    free(bytes);
}

static void a_build_is_kept_until_something_changes(void **state) {
    (void)state;
    device gpu;
    const driver_habits *driver = driver_reset(&gpu);
    gpu.kind = DEVICE_DISCRETE;
    char cache[] = "/tmp/rookery-test-XXXXXX";
    assert_non_null(mkdtemp(cache));
    error err;
    opencl_context c;
    assert_true(context_open(&c, &gpu, &(opencl_fault){.err = &err}));

    char *huge = must_format("%s/0123456789abcdef0123456789abcdef.v1", cache);
    assert_true(file_replace(huge, "", 0, 0600, &err));
    assert_int_equal(truncate(huge, 65 << 20), 0);
    build(&c, "-DN=1", cache);
    build(&c, "-DN=1", cache);
    assert_int_equal(driver->source_builds, 1);
    assert_int_equal(access(huge, F_OK), -1); /* the cache has a limit */
    free(huge);
    build(&c, "-DN=2", cache);
    c.dev.driver[0] ^= 1;
    build(&c, "-DN=1", cache);
    assert_int_equal(driver->source_builds, 3);

    char *pattern = must_format("%s/*", cache);
    glob_t files;
    assert_int_equal(glob(pattern, 0, NULL, &files), 0);
    assert_int_equal(files.gl_pathc, 3);
    for (size_t i = 0; i < files.gl_pathc; i++)
        damage(files.gl_pathv[i]);
    build(&c, "-DN=1", cache);
    build(&c, "-DN=1", cache);
    assert_int_equal(driver->source_builds, 4);
    build(&c, "-DN=1", "/dev/null/cache");

    for (size_t i = 0; i < files.gl_pathc; i++)
        unlink(files.gl_pathv[i]);
    assert_int_equal(rmdir(cache), 0);
    globfree(&files);
    free(pattern);
    context_close(&c);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_build_is_kept_until_something_changes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
