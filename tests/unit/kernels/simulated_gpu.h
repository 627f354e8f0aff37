/* A rig with a simulated GPU, in simulated time. Its driver runs no kernel: a launch only takes a
 * time that follows from its size and from the GPU's traits. This replaces OpenCL and the clock in
 * the program that includes it, so it cannot be among the helpers that every test links. */
#pragma once

#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "common/memory.h"
#include "common/number.h"
#include "kernels/batch/shapes.h"
#include "kernels/cuckoo/step.h"
#include "kernels/opencl/context.h"
#include "kernels/solver.h"
#include "tests/unit/support.h"

typedef struct {
    double slowness;        /* 1 is about an H100 */
    double large_tiles;     /* how much slower they are than small ones */
    double second_queue;    /* the part of the time that is left with one; 0 for all of it */
    double launch_time;     /* in microseconds */
    duration build_time;    /* of a program */
    uint64_t refuses_over;  /* this many bytes in all; 0 for no limit */
    uint64_t free_bytes;    /* buffers beyond this are in the host's memory; 0 for no limit */
    bool small_tiles_break; /* they lose the cycle, or give a wrong hash */
    bool small_tiles_spill; /* they keep the cycle, and lose other edges */
    bool small_tiles_crash; /* and after that the context runs nothing */
    bool finds_cycles;      /* so that each graph's recovery has work to do */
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
    bool used, is_queue;
} object;

/* NOLINTNEXTLINE(*-non-const-global-variables): the API has no context */
static struct {
    traits is;
    instant now, busy_until;
    duration most_queued;
    uint64_t allocated;
    unsigned items, graphs, queues;
    unsigned paged_launches, waits;
    instant opened_at;
    bool crashed;
    const uint8_t *digest; /* of a batch's first hash; NULL for Cuckoo */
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
    gpu.queues -= own->is_queue;
    free(own->mapped);
    free(own);
    return CL_SUCCESS;
}

static cl_int occupy(double microseconds, cl_event *event) {
    gpu.busy_until = MAX(gpu.busy_until, gpu.now) + (duration)microseconds;
    gpu.most_queued = MAX(gpu.most_queued, gpu.busy_until - gpu.now);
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
    gpu.queues++;
    return make((object){.is_queue = true}, status);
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
    if (gpu.is.refuses_over > 0 && gpu.allocated + size > gpu.is.refuses_over) {
        *status = CL_MEM_OBJECT_ALLOCATION_FAILURE;
        return NULL;
    }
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

/* Picoseconds. */
static double work_of(const object *kernel, const size_t *items) {
    const step_parameters *step = kernel->mapped;
    if (!step)
        return 1e3 * (double)(items[0] * items[1]);
    if (strncmp(kernel->name, "seed", 4) == 0)
        return 8.0 * BLOCK_EDGES * (double)items[0];
    if (strcmp(kernel->name, "walk") == 0)
        return 500.0 * step->capacity;
    if (strcmp(kernel->name, "recover") == 0)
        return gpu.is.finds_cycles ? 7.0 * step->capacity : 0;
    const double seeds = step->seeders > 0 ? 6.0 * step->seeded_edges : 0;
    const double bucket = strstr(kernel->name, "folded") ? 200.0 * kernel->items : step->capacity;
    const bool moves = strstr(kernel->name, "trim") || strstr(kernel->name, "split");
    return seeds + (moves ? 6 * bucket * step->fine_count * step->columns : 0);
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
    const double factor = gpu.is.slowness * (kernel->items == 16 ? gpu.is.large_tiles : 1) *
                          (gpu.queues > 1 && gpu.is.second_queue > 0 ? gpu.is.second_queue : 1);
    return occupy(gpu.is.launch_time + factor * work_of(kernel, items) / 1e6, event);
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                           size_t size, void *into, cl_uint waits, const cl_event *events,
                           cl_event *event) {
    const bool is_broken = gpu.is.small_tiles_break && gpu.items == 8;
    if (gpu.digest) {
        batch_report *report = memset(into, 0, sizeof *report + sizeof(batch_hash));
        report->count = 1;
        memcpy(report + 1, gpu.digest, is_broken ? 31 : 32);
    } else {
        ((graph_report *)into)->suspect_count = is_broken ? 0 : 42;
        ((graph_report *)into)->overflows = gpu.is.small_tiles_spill && gpu.items == 8;
    }
    return occupy(10, event);
}

cl_int clGetEventInfo(cl_event event, cl_event_info what, size_t room, void *out, size_t *size) {
    *(cl_int *)out = gpu.now >= ((object *)event)->ends_at ? CL_COMPLETE : CL_RUNNING;
    return CL_SUCCESS;
}

cl_int clGetEventProfilingInfo(cl_event event, cl_profiling_info what, size_t room, void *out,
                               size_t *size) {
    return CL_PROFILING_INFO_NOT_AVAILABLE;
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
    gpu.digest = NULL;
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

#define RIG_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
