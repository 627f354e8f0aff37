/* The check for memory that a driver pages, on simulated GPUs. */
#include <sodium.h>

#include "kernels/opencl/paging.h"
#include "tests/unit/kernels/simulated_gpu.h"

static void memory_that_the_driver_pages_is_given_up(void **state) {
    rig *r = *state;
    r->options.untimed = true;
    static const char *const names[] = {"cuckatoo32", "cn/0"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        gpu.is.free_bytes = 0;
        start(r, names[i]);
        assert_true(r->memory_bytes > 7 * GIB);
        gpu.is.free_bytes = 6 * GIB;
        start(r, names[i]);
        assert_in_range(r->memory_bytes, 5 * GIB, 6 * GIB + 32 * MIB);
        assert_int_equal(gpu.paged_launches, 0);
    }
    /* The smallest plan mines, however slowly. */
    gpu.is.free_bytes = 3 * GIB;
    assert_contains(start(r, "cuckatoo32"), "tiny");
}

/* Whether the check refuses that many buffers of 3 GiB. */
static bool seems_paged(rig *r, size_t count) {
    opencl_fault fault = {.err = &(error){""}};
    opencl_context c;
    assert_true(context_open(&c, &r->dev, &fault));
    cl_mem buffers[2] = {0};
    for (size_t i = 0; i < count; i++)
        buffers[i] = context_allocate(&c, 3 * GIB, NULL, &fault);
    const bool paged = !paging_check(&c, buffers, COUNT_OF(buffers), true, &fault);
    r->took = gpu.now - gpu.opened_at;
    for (size_t i = 0; i < count; i++)
        context_free(&buffers[i]);
    context_close(&c);
    return paged;
}

static void a_busy_host_and_idle_clocks_neither_fake_paging_nor_hide_it(void **state) {
    rig *r = *state;
    for (unsigned i = 0; i < 40; i++) {
        gpu.is = (traits){.idles = i & 1, .busy_host = i & 2};
        assert_false(seems_paged(r, 2));
        gpu.is.free_bytes = 5 * GIB;
        assert_true(seems_paged(r, 2));
    }
}

static void other_programs_on_the_gpu_neither_fake_paging_nor_hide_it(void **state) {
    rig *r = *state;
    for (unsigned lucky = 1; lucky <= 8; lucky++) {
        for (int pages = 0; pages <= 1; pages++) {
            gpu.is = (traits){.lucky_wait = lucky, .free_bytes = pages ? 5 * GIB : 0};
            gpu.waits = 0;
            assert_int_equal(seems_paged(r, 2), pages);
        }
    }
}

/* A new epoch's check runs while the worker mines, and that may be silent for only 15 s. */
static void paging_through_a_riser_is_soon_noticed(void **state) {
    rig *r = *state;
    gpu.is = (traits){.free_bytes = 5 * GIB, .pages_whole = true, .one_lane = true};
    assert_true(seems_paged(r, 2));
    assert_in_range(r->took, 0, 3 * SECOND);
}

static void a_lone_buffer_that_is_paged_whole_is_noticed(void **state) {
    rig *r = *state;
    r->dev.free_bytes = 2 * GIB;
    assert_false(seems_paged(r, 1));
    gpu.is = (traits){.free_bytes = 2 * GIB, .pages_whole = true};
    assert_true(seems_paged(r, 1));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(memory_that_the_driver_pages_is_given_up),
        RIG_TEST(a_busy_host_and_idle_clocks_neither_fake_paging_nor_hide_it),
        RIG_TEST(other_programs_on_the_gpu_neither_fake_paging_nor_hide_it),
        RIG_TEST(paging_through_a_riser_is_soon_noticed),
        RIG_TEST(a_lone_buffer_that_is_paged_whole_is_noticed),
    };
    return sodium_init() < 0 ? 1 : cmocka_run_group_tests(tests, NULL, NULL);
}
