#include "kernels/cuckoo/engine.h"

#include <stdlib.h>

#include "common/memory.h"
#include "common/number.h"
#include "kernels/cuckoo/known.h"
#include "kernels/opencl/paging.h"
#include "kernels/opencl/program.h"

extern const char cuckoo_source[];

enum { SCRATCH = ARENA_BUFFERS, SEGMENTS, COUNTS, ENDS, DEAD, REPORT };
enum { KEYS_ARGUMENT, STEP_ARGUMENT, NEXT_KEYS_ARGUMENT, FIRST_BUFFER_ARGUMENT };

/* Until it is measured, a device is taken to be this much slower than the costs say. */
static const double FIRST_GUESS = 8;
/* The longest recovery that an abort may have to wait for, on a GPU and on a CPU. */
static const duration MAX_UNASKED_TIME = 50 * MILLISECOND;
static const uint64_t CPU_UNASKED_EDGES = 1 << 18;
static const duration TIMED_AT_LEAST = 400 * MILLISECOND;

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

static bool allocate(const engine *e, workspace *own, opencl_fault *fault) {
    const schedule *s = &e->chosen.work;
    uint64_t sizes[ENGINE_BUFFERS] = {
        [SCRATCH] = s->scratch_bytes,
        [SEGMENTS] = s->segment_count * sizeof(segment),
        [COUNTS] = s->counters * sizeof(uint32_t),
        [ENDS] = s->counters * sizeof(uint32_t),
        [DEAD] = s->bitmap_bytes,
        [REPORT] = sizeof(graph_report),
    };
    const void *contents[ENGINE_BUFFERS] = {
        [SEGMENTS] = s->segments, [REPORT] = &(graph_report){0}};
    for (size_t i = 0; i < ENGINE_BUFFERS; i++) {
        uint64_t size = i < ARENA_BUFFERS ? s->arena_bytes[i] : sizes[i];
        if (size == 0)
            continue;
        own->buffers[i] = context_allocate(e->c, size, contents[i], fault);
        if (!own->buffers[i])
            return false;
    }
    return true;
}

static bool make_kernel(const engine *e, workspace *own, kernel_id id, opencl_fault *fault) {
    if (own->kernels[id])
        return true;
    cl_int status;
    own->kernels[id] = clCreateKernel(e->program, launch_kernel_name(id), &status);
    for (cl_uint i = 0; i < ENGINE_BUFFERS && status == CL_SUCCESS; i++) {
        /* Not every driver takes a null buffer, and no kernel touches one that the plan lacks. */
        const cl_mem *buffer = &own->buffers[own->buffers[i] ? i : REPORT];
        status =
            clSetKernelArg(own->kernels[id], FIRST_BUFFER_ARGUMENT + i, sizeof(cl_mem), buffer);
    }
    return opencl_check(status, launch_kernel_name(id), fault);
}

static bool make_workspace(const engine *e, workspace *own, opencl_fault *fault) {
    const schedule *s = &e->chosen.work;
    bool made = allocate(e, own, fault);
    for (const launch *l = s->launches; made && l < s->launches + s->launch_count; l++)
        made = make_kernel(e, own, l->kernel, fault) &&
               make_kernel(e, own, launch_resolve(*l, true).kernel, fault);
    return made;
}

uint64_t engine_memory(const engine *e) {
    return e->space_count * schedule_memory(&e->chosen.work);
}

static bool recovers_within(const engine *e, duration time) {
    return e->chosen.work.recovery_cost <= stream_cost_within(e->launches, time);
}

size_t engine_begin_graph(engine *e) {
    e->suits_two_graphs = recovers_within(e, MAX_UNASKED_TIME / 2);
    stream_fill_each_queue(e->launches, e->suits_two_graphs);
    stream_switch_queue(e->launches);
    return e->space = e->space + 1 < e->space_count ? e->space + 1 : 0;
}

static bool queue_launch(engine *e, const launch *next, const graph_cursor *at, bool ends_slice,
                         opencl_fault *fault) {
    const kernel_launch queued = {e->spaces[e->space].kernels[next->kernel],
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

/* Trims the graph with the known cycle over and over, until the work that is queued lasts that
 * long and has used every workspace. Each seeds the next, if the plan does that. */
static bool repeat_known_graph(engine *e, duration time, bool follows_another, unsigned *count,
                               opencl_fault *fault) {
    const schedule *s = &e->chosen.work;
    const lease known = cuckoo_known_answer(e->alg);
    const cuckoo_keys keys = cuckoo_first_keys(&known);
    const instant deadline = clock_now() + time;
    do {
        graph_cursor at = {keys, keys, true,
                           (*count)++ > 0 || follows_another ? s->after_seeders : 0};
        graph_report *report = &e->reports[engine_begin_graph(e)];
        while (at.launch < s->first_recovery) {
            duration took = 0;
            if (!(stream_is_hungry(e->launches) ? engine_queue_slice(e, &at, report, fault)
                                                : stream_collect(e->launches, &took, fault)))
                return false;
            if (took < 0)
                stream_rest(e->launches);
        }
    } while (clock_now() < deadline || *count < e->space_count);
    return true;
}

/* The trial graphs need no recovery, so the engine asks before it while they run. */
static void decide_on_asking(engine *e) {
    e->asks_before_recovery = e->c->dev.kind == DEVICE_CPU ? e->g.edges > CPU_UNASKED_EDGES
                                                           : !recovers_within(e, MAX_UNASKED_TIME);
}

/* Returns how many graphs ran, or 0 after a failure. */
static unsigned run_trial(engine *e, duration time, bool follows_another, opencl_fault *fault) {
    unsigned count = 0;
    e->asks_before_recovery = true;
    const bool ran = repeat_known_graph(e, time, follows_another, &count, fault) &&
                     stream_drain(e->launches, fault);
    decide_on_asking(e);
    stream_clear_timings(e->launches);
    return ran ? count : 0;
}

bool engine_time(engine *e, double *rate, opencl_fault *fault) {
    const instant began = clock_now();
    const unsigned count = run_trial(e, TIMED_AT_LEAST, true, fault);
    if (count == 0)
        return false;
    for (size_t i = 0; i < e->space_count; i++) {
        if (e->reports[i].suspect_count < CUCKOO_CYCLE || e->reports[i].overflows > 0)
            return FAIL(fault->err, "it lost edges");
    }
    *rate = (double)count * SECOND / (double)(clock_now() - began);
    return true;
}

static bool check_paging(const engine *e, opencl_fault *fault) {
    cl_mem all[STREAM_MAX_QUEUES * ENGINE_BUFFERS];
    for (size_t i = 0; i < COUNT_OF(all); i++)
        all[i] = e->spaces[i / ENGINE_BUFFERS].buffers[i % ENGINE_BUFFERS];
    const bool can_shrink = MIN(e->bytes, engine_memory(e)) > plan_min_memory(&e->g);
    return paging_check(e->c, all, COUNT_OF(all), can_shrink, fault);
}

/* Some drivers look for a buffer's memory, or a kernel's stack, only when it is first used. So a
 * GPU gets a graph in each workspace here. */
static bool set_up(engine *e, opencl_fault *fault) {
    e->launches = stream_open(e->c, e->profile, FIRST_GUESS, fault);
    /* A launch that overlaps another cannot be timed. */
    if (!e->launches || (e->space_count > 1 && !e->profile && !stream_overlap(e->launches, fault)))
        return false;
    for (size_t i = 0; i < e->space_count; i++) {
        if (!make_workspace(e, &e->spaces[i], fault))
            return false;
    }
    e->reports = stream_pin(e->launches, MAX_IN_FLIGHT * sizeof *e->reports, fault);
    if (!e->reports || !check_paging(e, fault))
        return false;
    decide_on_asking(e);
    return e->c->dev.kind == DEVICE_CPU || run_trial(e, 0, false, fault) > 0;
}

static void tear_down(engine *e) {
    stream_close(&e->launches);
    for (workspace *own = e->spaces; own < e->spaces + COUNT_OF(e->spaces); own++) {
        for (size_t i = 0; i < KERNEL_COUNT; i++) {
            if (own->kernels[i])
                clReleaseKernel(own->kernels[i]);
            own->kernels[i] = NULL;
        }
        for (size_t i = 0; i < ENGINE_BUFFERS; i++)
            context_free(&own->buffers[i]);
    }
    schedule_free(&e->chosen.work);
}

bool engine_plan(plan *p, const engine_request *asked, uint64_t bytes, error *err) {
    return plan_choose(p, &asked->g, bytes / asked->graphs, &asked->terms, err);
}

static bool settle_on_plan(engine *e, const engine_request *asked, opencl_fault *fault) {
    const uint64_t min = plan_min_memory(&e->g);
    while (!set_up(e, fault)) {
        if (!context_back_off(e->c, engine_memory(e), min, &e->bytes, fault))
            return false;
        tear_down(e);
        if (!engine_plan(&e->chosen, asked, e->bytes, fault->err))
            return FAIL(fault->err, "%s; no more memory is free%s", fault->err->text,
                        fault->too_full ? "" : ", or a kernel crashed");
    }
    return true;
}

/* Whether the plan would fit if no other program held any of the GPU's memory. */
static bool fits_empty_gpu(const engine_request *asked, const device *dev, uint64_t cap) {
    uint64_t bytes = context_allowance(dev, cap) - context_driver_share(dev);
    plan tried;
    error ignored;
    bool fits = engine_plan(&tried, asked, bytes, &ignored);
    schedule_free(&tried.work);
    return fits;
}

/* Of what a request can change, only the tile is compiled in. */
static bool take_request(engine *e, const engine_request *asked, opencl_fault *fault) {
    const geometry *g = &asked->g;
    e->space_count = asked->graphs;
    if (e->program && g->tile != e->g.tile) {
        clReleaseProgram(e->program);
        e->program = NULL;
    }
    e->g = *g;
    if (!e->program) {
        char *flags = geometry_build_options(g, program_nvidia_generation(&e->c->dev) > 0);
        const instant began = clock_now();
        e->program = program_build(e->c, cuckoo_source, flags, e->cache_dir, fault);
        e->building += clock_now() - began;
        free(flags);
    }
    return e->program != NULL;
}

bool engine_open(engine *e, const engine_request *asked, uint64_t budget,
                 const solver_options *options, opencl_fault *fault) {
    e->cache_dir = options->cache_dir;
    e->profile = options->profile;
    e->bytes = budget - context_driver_share(&e->c->dev);
    if (!engine_plan(&e->chosen, asked, e->bytes, fault->err)) {
        fault->too_full = fits_empty_gpu(asked, &e->c->dev, options->memory_cap);
        if (fault->too_full)
            error_set(fault->err, "%s; no more memory is free", fault->err->text);
        return false;
    }
    return take_request(e, asked, fault) && settle_on_plan(e, asked, fault);
}

bool engine_change(engine *e, const engine_request *asked, opencl_fault *fault) {
    tear_down(e);
    return engine_plan(&e->chosen, asked, e->bytes, fault->err) && take_request(e, asked, fault) &&
           set_up(e, fault);
}

bool engine_change_or_shrink(engine *e, const engine_request *asked, opencl_fault *fault) {
    tear_down(e);
    return engine_plan(&e->chosen, asked, e->bytes, fault->err) && take_request(e, asked, fault) &&
           settle_on_plan(e, asked, fault);
}

bool engine_awaits_report(const engine *e, const graph_cursor *at) {
    return e->asks_before_recovery && at->launch == e->chosen.work.first_recovery;
}

bool engine_queue_slice(engine *e, graph_cursor *at, graph_report *report, opencl_fault *fault) {
    const schedule *s = &e->chosen.work;
    for (;;) {
        launch own = launch_resolve(s->launches[at->launch++], at->seeds_next);
        /* One graph in 42 has suspects, and for the others this returns at once. */
        own.cost /= own.kernel == RECOVER && !e->asks_before_recovery ? CUCKOO_CYCLE : 1;
        bool last = at->launch == s->launch_count || engine_awaits_report(e, at);
        bool full = !last && stream_fills_slice(e->launches, own.cost);
        if (!queue_launch(e, &own, at, full, fault))
            return false;
        if (last)
            return stream_read(e->launches, e->spaces[e->space].buffers[REPORT],
                               offsetof(graph_report, suspects), report, fault);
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
