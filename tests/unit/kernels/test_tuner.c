/* Tuning, and the check for paging, on a simulated GPU in simulated time. Its driver runs no
 * kernel: a launch only takes a time that follows from its size and from the GPU's traits. */
#include <ftw.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "common/file.h"
#include "common/memory.h"
#include "common/number.h"
#include "kernels/cuckoo/step.h"
#include "kernels/opencl/paging.h"
#include "kernels/tuner.h"
#include "tests/unit/support.h"

typedef struct {
    double slowness;        /* 1 is about an H100 */
    double large_tiles;     /* how much slower they are than small ones */
    double launch_time;     /* in microseconds */
    duration build_time;    /* of a program */
    uint64_t free_bytes;    /* buffers beyond this are in the host's memory; 0 for no limit */
    bool small_tiles_break; /* they are fast, and lose the cycle */
    bool small_tiles_crash; /* and after that the context runs nothing */
    bool pages_whole;       /* a buffer that does not fit, as ROCm does */
    bool one_lane;          /* of PCIe */
    bool idles;             /* its memory is slow for its first 0.3 s */
    bool busy_host;         /* three waits in four end some milliseconds late */
    unsigned lucky_wait;    /* if not 0, every wait but this one is for other programs' turns too */
} traits;

/* Every kind of handle. */
typedef struct {
    char name[32];
    unsigned items;
    size_t size, paged_from;
    instant ends_at;
    void *mapped;
    bool used;
} object;

/* NOLINTNEXTLINE(*-non-const-global-variables): the API has no context */
static struct {
    traits is;
    instant now, busy_until;
    uint64_t allocated;
    unsigned items, graphs;
    unsigned paged_launches, waits;
    instant opened_at;
    bool crashed;
    uint64_t seed;
} gpu;

/* NOLINTBEGIN(*-inconsistent-declaration-parameter-name, misc-unused-parameters) */
#pragma GCC diagnostic ignored "-Wunused-parameter"

int clock_gettime(clockid_t which, struct timespec *now) {
    *now = (struct timespec){gpu.now / SECOND, gpu.now % SECOND * 1000};
    return 0;
}

int nanosleep(const struct timespec *time, struct timespec *left) {
    gpu.now += time->tv_sec * SECOND + time->tv_nsec / 1000;
    return 0;
}

static void *make(object made, cl_int *status) {
    if (status)
        *status = CL_SUCCESS;
    return memcpy(must_alloc(1, sizeof made), &made, sizeof made);
}

static cl_int release(void *handle) {
    object *own = handle;
    gpu.allocated -= own->size;
    free(own->mapped);
    free(own);
    return CL_SUCCESS;
}

static cl_int occupy(double microseconds, cl_event *event) {
    gpu.busy_until = MAX(gpu.busy_until, gpu.now) + (duration)microseconds;
    if (event)
        *event = make((object){.ends_at = gpu.busy_until}, NULL);
    return CL_SUCCESS;
}

#define RELEASE(function, type)                                                                    \
    cl_int function(type handle) {                                                                 \
        return release(handle);                                                                    \
    }
RELEASE(clReleaseContext, cl_context)
RELEASE(clReleaseCommandQueue, cl_command_queue)
RELEASE(clReleaseMemObject, cl_mem)
RELEASE(clReleaseProgram, cl_program)
RELEASE(clReleaseKernel, cl_kernel)
RELEASE(clReleaseEvent, cl_event)

cl_int clGetDeviceInfo(cl_device_id id, cl_device_info what, size_t room, void *out, size_t *size) {
    return CL_INVALID_VALUE;
}

cl_context clCreateContext(const cl_context_properties *how, cl_uint count, const cl_device_id *ids,
                           void (*notify)(const char *, const void *, size_t, void *), void *data,
                           cl_int *status) {
    gpu.opened_at = gpu.now;
    gpu.crashed = false;
    return make((object){0}, status);
}

cl_command_queue clCreateCommandQueue(cl_context c, cl_device_id id,
                                      cl_command_queue_properties how, cl_int *status) {
    return make((object){0}, status);
}

cl_program clCreateProgramWithSource(cl_context c, cl_uint count, const char **texts,
                                     const size_t *sizes, cl_int *status) {
    return make((object){0}, status);
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *ids,
                      const char *options, void (*notify)(cl_program, void *), void *data) {
    ((object *)program)->items = strstr(options, "-DITEMS=16") ? 16 : 8;
    gpu.now += gpu.is.build_time;
    return CL_SUCCESS;
}

cl_int clGetProgramInfo(cl_program program, cl_program_info what, size_t room, void *out,
                        size_t *size) {
    return CL_INVALID_VALUE;
}

cl_kernel clCreateKernel(cl_program program, const char *name, cl_int *status) {
    object kernel = {.items = ((object *)program)->items};
    strncpy(kernel.name, name, sizeof kernel.name - 1);
    return make(kernel, status);
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void *value) {
    if (index == 1 && size == sizeof(step_parameters) && ((object *)kernel)->mapped == NULL)
        ((object *)kernel)->mapped = must_alloc(1, size);
    if (index == 1 && size == sizeof(step_parameters))
        memcpy(((object *)kernel)->mapped, value, size);
    return CL_SUCCESS;
}

cl_mem clCreateBuffer(cl_context c, cl_mem_flags flags, size_t size, void *contents,
                      cl_int *status) {
    const uint64_t left = gpu.is.free_bytes - MIN(gpu.allocated, gpu.is.free_bytes);
    gpu.allocated += size;
    const bool fits = gpu.is.free_bytes == 0 || size <= left;
    const size_t paged_from = fits ? size : gpu.is.pages_whole ? 0 : left;
    return make((object){.size = size, .paged_from = paged_from}, status);
}

cl_int clGetMemObjectInfo(cl_mem buffer, cl_mem_info what, size_t room, void *out, size_t *size) {
    *(size_t *)out = ((object *)buffer)->size;
    return CL_SUCCESS;
}

void *clEnqueueMapBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, cl_map_flags flags,
                         size_t offset, size_t size, cl_uint waits, const cl_event *events,
                         cl_event *event, cl_int *status) {
    return ((object *)buffer)->mapped = must_alloc(1, size);
}

cl_int clEnqueueUnmapMemObject(cl_command_queue queue, cl_mem buffer, void *mapped, cl_uint waits,
                               const cl_event *events, cl_event *event) {
    return CL_SUCCESS;
}

/* At 300 GB/s, unless it idles or uses the bus. A buffer's first use also finds its memory. */
static double time_to_write(object *buffer, size_t offset, size_t size) {
    const size_t paged = offset + size - MIN(MAX(buffer->paged_from, offset), offset + size);
    const bool idle = gpu.is.idles && gpu.now < gpu.opened_at + 300 * MILLISECOND;
    const double finding = buffer->used ? 0 : (double)buffer->size / 100e3;
    buffer->used = true;
    return finding + (double)(size - paged) / (idle ? 15e3 : 300e3) +
           (double)paged / (gpu.is.one_lane ? 0.2e3 : 12e3);
}

cl_int clEnqueueCopyBuffer(cl_command_queue queue, cl_mem from, cl_mem to, size_t source,
                           size_t offset, size_t size, cl_uint waits, const cl_event *events,
                           cl_event *event) {
    assert_true(source + size <= offset && offset + size <= ((object *)to)->size);
    return occupy(time_to_write((object *)to, offset, size), event);
}

/* Picoseconds. A launch that trims stands for its split too. */
static double work_of(const object *kernel, const size_t *items) {
    const step_parameters *step = kernel->mapped;
    if (!step)
        return 1e3 * (double)(items[0] * items[1]);
    if (strncmp(kernel->name, "seed", 4) == 0)
        return 8.0 * BLOCK_EDGES * (double)items[0];
    if (strcmp(kernel->name, "walk") == 0)
        return 500.0 * step->capacity;
    const double seeds = step->seeders > 0 ? 6.0 * step->seeded_edges : 0;
    const double bucket = strstr(kernel->name, "folded") ? 200.0 * kernel->items : step->capacity;
    const bool trims = strncmp(kernel->name, "trim", 4) == 0;
    return seeds + (trims ? 12 * bucket * step->fine_count * step->columns : 0);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel handle, cl_uint dimensions,
                              const size_t *offsets, const size_t *items, const size_t *group,
                              cl_uint waits, const cl_event *events, cl_event *event) {
    const object *kernel = (object *)handle;
    gpu.crashed |= gpu.is.small_tiles_crash && kernel->items == 8;
    if (gpu.crashed)
        return CL_OUT_OF_RESOURCES;
    gpu.items = kernel->items;
    gpu.graphs += strcmp(kernel->name, "walk") == 0;
    gpu.paged_launches += gpu.is.free_bytes > 0 && gpu.allocated > gpu.is.free_bytes + 32 * MIB;
    const double factor = gpu.is.slowness * (kernel->items == 16 ? gpu.is.large_tiles : 1);
    return occupy(gpu.is.launch_time + factor * work_of(kernel, items) / 1e6, event);
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                           size_t size, void *into, cl_uint waits, const cl_event *events,
                           cl_event *event) {
    ((graph_report *)into)->suspect_count = gpu.is.small_tiles_break && gpu.items == 8 ? 0 : 42;
    return occupy(10, event);
}

cl_int clGetEventInfo(cl_event event, cl_event_info what, size_t room, void *out, size_t *size) {
    *(cl_int *)out = gpu.now >= ((object *)event)->ends_at ? CL_COMPLETE : CL_RUNNING;
    return CL_SUCCESS;
}

cl_int clFlush(cl_command_queue queue) {
    return CL_SUCCESS;
}

cl_int clFinish(cl_command_queue queue) {
    gpu.now = MAX(gpu.now, gpu.busy_until);
    gpu.seed = gpu.seed * 6364136223846793005U + 1;
    gpu.now += gpu.is.busy_host && gpu.seed >> 62 > 0 ? 4 * MILLISECOND : 0;
    gpu.now += gpu.is.lucky_wait > 0 && ++gpu.waits != gpu.is.lucky_wait ? 4 * MILLISECOND : 0;
    return CL_SUCCESS;
}
/* NOLINTEND(*-inconsistent-declaration-parameter-name, misc-unused-parameters) */

typedef struct {
    device dev;
    char folder[32];
    solver_options options;
    char plan[128];
    uint64_t memory_bytes;
    duration took;
} rig;

static int set_up(void **state) {
    rig *r = test_calloc(1, sizeof *r);
    r->dev = (device){.id = "gpu0",
                      .model = "Simulated",
                      .driver = "1.0",
                      .local_memory = 65536,
                      .largest_group = 256,
                      .compute_units = 64,
                      .memory_bytes = 8 * GIB,
                      .largest_buffer = 4 * GIB};
    strcpy(r->folder, "/tmp/rookery-tuner-XXXXXX"); /* NOLINT(*.strcpy): it fits */
    r->options.cache_dir = mkdtemp(r->folder);
    gpu.is = (traits){.slowness = 3, .large_tiles = 0.8, .launch_time = 10};
    *state = r;
    return 0;
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *place) {
    (void)about, (void)kind, (void)place;
    return remove(path);
}

static int tear_down(void **state) {
    rig *r = *state;
    const int status = nftw(r->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    test_free(r);
    return status;
}

/* Returns the plan. */
static const char *start(rig *r, const char *name) {
    error err;
    gpu.graphs = gpu.paged_launches = 0;
    const instant began = gpu.now;
    solver *s = solver_open(algorithm_find(name, &err), &r->dev, &r->options, &err);
    if (!s)
        fail_msg("%s", err.text);
    r->took = gpu.now - began;
    r->memory_bytes = solver_get_progress(s).memory_bytes;
    strncpy(r->plan, solver_get_progress(s).plan, sizeof r->plan - 1);
    solver_close(&s);
    assert_int_equal(gpu.allocated, 0);
    return r->plan;
}

static void other_gpus_choose_otherwise_and_the_result_is_kept(void **state) {
    rig *r = *state;
    assert_null(strstr(start(r, "cuckaroo29"), "items"));
    assert_true(gpu.graphs > 10);

    /* The result is for the model and the driver, so this change of habits goes unseen. */
    gpu.is.large_tiles = 1.2;
    strcpy(r->dev.id, "gpu1"); /* NOLINT(*.strcpy): it fits */
    assert_null(strstr(start(r, "cuckaroo29"), "items"));
    assert_in_range(gpu.graphs, 1, 2);

    r->dev.driver[0] = '2';
    assert_contains(start(r, "cuckaroo29"), "items=8");
    assert_contains(start(r, "cuckaroo29"), "items=8");
    assert_int_equal(gpu.graphs, 2);

    /* Dear launches call for fewer rounds. Its local memory has room for small tiles alone. */
    r->dev.model[0] = 's';
    r->dev.local_memory = 32768;
    gpu.is.launch_time = 1000;
    assert_contains(start(r, "cuckaroo29"), "rounds=36");
    assert_null(strstr(r->plan, "items"));
    assert_int_equal(gpu.items, 8);
}

static void a_slow_gpu_stops_after_about_a_minute(void **state) {
    rig *r = *state;
    gpu.is = (traits){.slowness = 12, .large_tiles = 1.2, .launch_time = 10};
    assert_contains(start(r, "cuckatoo32"), "items=8");
    assert_in_range(r->took, 50 * SECOND, 75 * SECOND);
    assert_contains(start(r, "cuckatoo32"), "items=8");
    assert_int_equal(gpu.graphs, 2);
}

static void a_slow_compiler_leaves_the_time_for_the_trials(void **state) {
    gpu.is.launch_time = 1000;
    gpu.is.build_time = 60 * SECOND;
    assert_contains(start(*state, "cuckaroo29"), "rounds=36");
}

static void a_plan_that_loses_the_known_cycle_is_not_taken(void **state) {
    rig *r = *state;
    gpu.is.large_tiles = 2;
    gpu.is.small_tiles_break = true;
    assert_null(strstr(start(r, "cuckaroo29"), "items"));
}

/* The other plans fail too then, through no fault of theirs. */
static void a_plan_that_crashes_the_gpu_costs_only_itself(void **state) {
    rig *r = *state;
    gpu.is.small_tiles_crash = true;
    gpu.is.launch_time = 1000;
    error err;
    for (int attempt = 0; attempt < 2; attempt++)
        assert_null(solver_open(algorithm_find("cuckaroo29", &err), &r->dev, &r->options, &err));
    assert_contains(start(r, "cuckaroo29"), "rounds=36");
    assert_null(strstr(r->plan, "items"));
}

static void test_sizes_cpus_and_given_plans_are_not_timed(void **state) {
    rig *r = *state;
    start(r, "cuckatoo19");
    assert_int_equal(gpu.graphs, 1);
    r->options.plan = "rounds=40,lean,items=8,batches=16,serial";
    assert_contains(start(r, "cuckatoo31"), "lean, ");
    assert_contains(r->plan, "items=8,rounds=40,batches=16");
    assert_int_equal(gpu.graphs, 1);

    error err;
    r->options.plan = "lean,slim";
    assert_null(solver_open(algorithm_find("cuckatoo31", &err), &r->dev, &r->options, &err));
    assert_contains(err.text, "items=8 to 16, wide or narrow or slim or lean or tight or tiny, "
                              "serial, graphs=1 to 2, rounds=34 to 100, batches=1 to 64");
    r->options.plan = NULL;
    r->dev.kind = DEVICE_CPU;
    start(r, "cuckatoo29");
    assert_int_equal(gpu.graphs, 0);
}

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

static const tuner_setting two_settings[] = {
    {"size", 1, 9, .timed = {1, 2, 3}}, {"less", .timed = {1, 2}, .later_is_better = true}, {0}};

static void begin_tuner(tuner *t, rig *r) {
    error err;
    assert_true(tuner_open(t, two_settings, algorithm_find("cn/0", &err), &r->dev, &r->options,
                           &(opencl_fault){.err = &err}));
    tuner_start(t, "source", GIB);
}

/* Each row is the trial's two values, and its rate. */
static void assert_trials(tuner *t, const unsigned (*trials)[3], size_t count) {
    for (size_t i = 0; i < count; i++) {
        assert_true(t->running);
        assert_memory_equal(t->trial.of, trials[i], 2 * sizeof *t->trial.of);
        tuner_judge(t, trials[i][2]);
    }
}

static void one_disturbed_timing_or_a_crash_decides_nothing(void **state) {
    rig *r = *state;
    tuner t;
    static const unsigned first[][3] = {{0, 0, 500}, {1, 0, 900}, {0, 0, 1000}};
    for (int attempt = 0; attempt < 2; attempt++) {
        begin_tuner(&t, r);
        assert_trials(&t, first, attempt == 0 ? COUNT_OF(first) : 1);
        assert_int_equal(t.trial.of[0], 2); /* and this one crashes */
        tuner_close(&t);
    }

    begin_tuner(&t, r);
    static const unsigned second[][3] = {{0, 0, 1000}, {3, 0, 1100}, {0, 0, 1000},
                                         {3, 1, 1090}, {3, 0, 1100}, {3, 2, 1080}};
    assert_trials(&t, second, COUNT_OF(second));
    assert_false(t.running);
    tuner_close(&t);

    begin_tuner(&t, r);
    char text[TUNER_TEXT_SIZE];
    assert_false(t.running);
    assert_string_equal(tuner_format(&t, &t.best, text), "size=3,less=1");
    uint32_t damaged[2 + TUNER_MAX_SETTINGS] = {1, 1, 7};
    assert_true(file_replace(t.path, damaged, sizeof damaged, 0600, &(error){""}));
    tuner_close(&t);

    begin_tuner(&t, r);
    assert_trials(&t, first, 1);
    tuner_close(&t);
}

/* As those with a dataset do, which mine meanwhile and so cannot wait for each other. */
static void gpus_that_time_at_once_do_not_spoil_the_result(void **state) {
    rig *r = *state;
    static const unsigned trials[][3] = {{0, 0, 100}, {1, 0, 300}, {0, 0, 100}, {2, 0, 100},
                                         {3, 0, 100}, {1, 1, 100}, {1, 2, 100}};
    tuner gpus[8];
    for (size_t i = 0; i < COUNT_OF(gpus); i++) {
        begin_tuner(&gpus[i], r);
        assert_trials(&gpus[i], trials, 1);
    }
    assert_trials(&gpus[0], trials + 1, COUNT_OF(trials) - 1);
    for (size_t i = 1; i < COUNT_OF(gpus); i++)
        assert_trials(&gpus[i], trials + 1, 3);
    for (size_t i = 0; i < COUNT_OF(gpus); i++)
        tuner_close(&gpus[i]);
    begin_tuner(gpus, r);
    assert_false(gpus->running);
    assert_int_equal(gpus->best.of[0], 1);
    tuner_close(gpus);
}

static double never_called(void *context, const tuner_choice *trial) {
    (void)context, (void)trial;
    fail();
    return 0;
}

static void a_gpu_that_hangs_in_a_trial_does_not_take_the_others_along(void **state) {
    rig *r = *state;
    tuner hung, other;
    begin_tuner(&hung, r);
    tuner_judge(&hung, 100);
    begin_tuner(&other, r);
    const instant began = gpu.now;
    tuner_finish(&other, never_called, NULL);
    assert_in_range(gpu.now - began, 0, 301 * SECOND);
    tuner_close(&other);
    tuner_close(&hung);
}

#define TUNER_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TUNER_TEST(other_gpus_choose_otherwise_and_the_result_is_kept),
        TUNER_TEST(a_slow_gpu_stops_after_about_a_minute),
        TUNER_TEST(a_slow_compiler_leaves_the_time_for_the_trials),
        TUNER_TEST(a_plan_that_loses_the_known_cycle_is_not_taken),
        TUNER_TEST(a_plan_that_crashes_the_gpu_costs_only_itself),
        TUNER_TEST(test_sizes_cpus_and_given_plans_are_not_timed),
        TUNER_TEST(memory_that_the_driver_pages_is_given_up),
        TUNER_TEST(a_busy_host_and_idle_clocks_neither_fake_paging_nor_hide_it),
        TUNER_TEST(other_programs_on_the_gpu_neither_fake_paging_nor_hide_it),
        TUNER_TEST(paging_through_a_riser_is_soon_noticed),
        TUNER_TEST(a_lone_buffer_that_is_paged_whole_is_noticed),
        TUNER_TEST(one_disturbed_timing_or_a_crash_decides_nothing),
        TUNER_TEST(gpus_that_time_at_once_do_not_spoil_the_result),
        TUNER_TEST(a_gpu_that_hangs_in_a_trial_does_not_take_the_others_along),
    };
    return sodium_init() < 0 ? 1 : cmocka_run_group_tests(tests, NULL, NULL);
}
