#include "kernels/cuckoo/engine.h"

#include <stdlib.h>

#include "common/memory.h"
#include "common/number.h"
#include "kernels/opencl/program.h"

extern const char cuckoo_source[];

enum { SCRATCH = ARENA_BUFFERS, SEGMENTS, COUNTS, ENDS, DEAD, REPORT };
enum { KEYS_ARGUMENT, STEP_ARGUMENT, NEXT_KEYS_ARGUMENT, FIRST_BUFFER_ARGUMENT };

/* Until it is measured, a device is taken to be this much slower than the costs say. */
static const double FIRST_GUESS = 8;

uint64_t engine_min_memory(const algorithm *alg, const device *dev) {
    geometry g = geometry_choose(alg, dev);
    return plan_min_memory(&g) + context_driver_share(dev);
}

bool engine_suits(const algorithm *alg, const device *dev, error *err) {
    geometry g = geometry_choose(alg, dev);
    uint64_t min = plan_min_buffer(&g);
    char sizes[2][NUMBER_TEXT_SIZE];
    return geometry_check(&g, dev, err) &&
           (min <= dev->largest_buffer ||
            FAIL(err, "buffers of %s, and the driver allows %s", number_format_bytes(min, sizes[0]),
                 number_format_bytes(dev->largest_buffer, sizes[1])));
}

static bool allocate(engine *e, const opencl_context *c, opencl_fault *fault) {
    const schedule *s = &e->chosen.work;
    uint64_t sizes[ENGINE_BUFFERS] = {
        [SCRATCH] = s->scratch_bytes,
        [SEGMENTS] = s->segment_count * sizeof(segment),
        [COUNTS] = s->nonce_count * sizeof(uint32_t),
        [ENDS] = s->nonce_count * sizeof(uint32_t),
        [DEAD] = s->bitmap_bytes,
        [REPORT] = sizeof(graph_report),
    };
    const void *contents[ENGINE_BUFFERS] = {
        [SEGMENTS] = s->segments, [REPORT] = &(graph_report){0}};
    for (size_t i = 0; i < ENGINE_BUFFERS; i++) {
        uint64_t size = i < ARENA_BUFFERS ? s->arena_bytes[i] : sizes[i];
        if (size == 0)
            continue;
        e->buffers[i] = context_allocate(c, size, contents[i], fault);
        if (!e->buffers[i])
            return false;
    }
    return true;
}

static bool make_kernel(engine *e, kernel_id id, opencl_fault *fault) {
    if (e->kernels[id])
        return true;
    cl_int status;
    e->kernels[id] = clCreateKernel(e->program, launch_kernel_name(id), &status);
    for (cl_uint i = 0; i < ENGINE_BUFFERS && status == CL_SUCCESS; i++) {
        /* Not every driver takes a null buffer, and no kernel touches one that the plan lacks. */
        const cl_mem *buffer = &e->buffers[e->buffers[i] ? i : REPORT];
        status = clSetKernelArg(e->kernels[id], FIRST_BUFFER_ARGUMENT + i, sizeof(cl_mem), buffer);
    }
    return opencl_check(status, launch_kernel_name(id), fault);
}

static bool queue_launch(engine *e, const launch *next, const graph_cursor *at, bool ends_slice,
                         opencl_fault *fault) {
    const kernel_launch queued = {e->kernels[next->kernel],
                                  launch_kernel_name(next->kernel),
                                  e->g.threads,
                                  {next->groups[0], next->groups[1], next->groups[2]},
                                  next->cost};
    cl_int status = clSetKernelArg(queued.kernel, KEYS_ARGUMENT, sizeof at->keys, &at->keys);
    if (status == CL_SUCCESS)
        status =
            clSetKernelArg(queued.kernel, NEXT_KEYS_ARGUMENT, sizeof at->next_keys, &at->next_keys);
    if (status == CL_SUCCESS)
        status = clSetKernelArg(queued.kernel, STEP_ARGUMENT, sizeof next->step, &next->step);
    return opencl_check(status, queued.name, fault) &&
           stream_launch(e->launches, &queued, ends_slice, fault);
}

/* Some drivers look for a buffer's memory, or a kernel's stack, only when it is first used. */
static bool try_one_graph(engine *e, opencl_fault *fault) {
    graph_cursor at = {.keys = {{1, 2, 3, 4}}, .next_keys = {{5, 6, 7, 8}}, .seeds_next = true};
    while (at.launch < e->chosen.work.launch_count) {
        if (!engine_queue_slice(e, &at, e->reports, fault) ||
            (!stream_is_hungry(e->launches) && !stream_drain(e->launches, fault)))
            return false;
    }
    return stream_drain(e->launches, fault);
}

static bool set_up(engine *e, const opencl_context *c, bool profile, opencl_fault *fault) {
    const schedule *s = &e->chosen.work;
    e->launches = stream_open(c, profile, FIRST_GUESS, fault);
    if (!e->launches || !allocate(e, c, fault))
        return false;
    e->reports = stream_pin(e->launches, MAX_IN_FLIGHT * sizeof *e->reports, fault);
    if (!e->reports)
        return false;
    for (size_t i = 0; i < s->launch_count; i++) {
        if (!make_kernel(e, s->launches[i].kernel, fault) ||
            !make_kernel(e, launch_resolve(s->launches[i], true).kernel, fault))
            return false;
    }
    return c->dev.kind == DEVICE_CPU || try_one_graph(e, fault);
}

static void tear_down(engine *e) {
    stream_close(&e->launches);
    for (size_t i = 0; i < KERNEL_COUNT; i++) {
        if (e->kernels[i])
            clReleaseKernel(e->kernels[i]);
        e->kernels[i] = NULL;
    }
    for (size_t i = 0; i < ENGINE_BUFFERS; i++)
        context_free(&e->buffers[i]);
    schedule_free(&e->chosen.work);
}

static bool settle_on_plan(engine *e, const opencl_context *c, const solver_options *options,
                           opencl_fault *fault) {
    const uint64_t min = plan_min_memory(&e->g);
    uint64_t bytes = UINT64_MAX;
    while (!set_up(e, c, options->profile, fault)) {
        if (!context_back_off(c, schedule_memory(&e->chosen.work), min, &bytes, fault))
            return false;
        tear_down(e);
        if (!plan_choose(&e->chosen, &e->g, bytes, options->plan, fault->err))
            return FAIL(fault->err, "%s; no more memory is free%s", fault->err->text,
                        fault->too_full ? "" : ", or a kernel crashed");
    }
    stream_clear_timings(e->launches);
    return true;
}

/* Whether the plan would fit if no other program held any of the GPU's memory. */
static bool fits_empty_gpu(const geometry *g, const device *dev, const solver_options *options) {
    uint64_t bytes = context_allowance(dev, options->memory_cap) - context_driver_share(dev);
    plan tried;
    error ignored;
    bool fits = plan_choose(&tried, g, bytes, options->plan, &ignored);
    schedule_free(&tried.work);
    return fits;
}

bool engine_open(engine *e, const algorithm *alg, const opencl_context *c, uint64_t budget,
                 const solver_options *options, opencl_fault *fault) {
    *e = (engine){.g = geometry_choose(alg, &c->dev)};
    uint64_t bytes = budget - context_driver_share(&c->dev);
    fault->unknown_plan = options->plan && !plan_exists(&e->g, options->plan);
    if (!plan_choose(&e->chosen, &e->g, bytes, options->plan, fault->err)) {
        fault->too_full = fits_empty_gpu(&e->g, &c->dev, options);
        if (fault->too_full)
            error_set(fault->err, "%s; no more memory is free", fault->err->text);
        return false;
    }
    char *flags = geometry_build_options(&e->g);
    e->program = program_build(c, cuckoo_source, flags, options->cache_dir, fault);
    free(flags);
    return e->program && settle_on_plan(e, c, options, fault);
}

bool engine_awaits_report(const engine *e, const graph_cursor *at) {
    return e->g.asks_before_recovery && at->launch == e->chosen.work.first_recovery;
}

bool engine_queue_slice(engine *e, graph_cursor *at, graph_report *report, opencl_fault *fault) {
    const schedule *s = &e->chosen.work;
    for (;;) {
        const launch own = launch_resolve(s->launches[at->launch++], at->seeds_next);
        bool last = at->launch == s->launch_count || engine_awaits_report(e, at);
        bool full = !last && stream_fills_slice(e->launches, own.cost);
        if (!queue_launch(e, &own, at, full, fault))
            return false;
        if (last)
            return stream_read(e->launches, e->buffers[REPORT], offsetof(graph_report, suspects),
                               report, fault);
        if (full)
            return true;
    }
}

void engine_close(engine *e) {
    tear_down(e);
    if (e->program)
        clReleaseProgram(e->program);
    e->program = NULL;
}
