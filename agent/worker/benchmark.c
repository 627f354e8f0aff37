#include "agent/worker/benchmark.h"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <limits.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent/worker/recheck.h"
#include "common/file.h"
#include "common/memory.h"
#include "common/text.h"
#include "kernels/cuckoo/known.h"
#include "pow/epoch.h"
#include "pow/words.h"

enum { MAX_STATUS_FILE = 64 * 1024, TRIES_PER_ABORT = 8 };

/* In 20 s these prove the rate to within 1 %, and rechecking them takes under 1 % of a core. */
enum { SOLUTIONS_PER_SECOND = 600 };

/* A memory-hard hash takes a core 5 to 20 ms. So its solutions are fewer, which in 30 s prove the
 * rate to within 2 %, and they are rechecked after the measurement. */
enum { HARD_SOLUTIONS_PER_SECOND = 120 };

#define SETTLING_TIME (400 * MILLISECOND)
#define MAX_SETTLING (120 * SECOND)

typedef struct {
    benchmark *out;
    solver *engine;
    lease work;
    uint64_t difficulty; /* of its target: one score in so many meets it */
    solver_progress progress;
    instant stepped_at;
    duration preparing, building; /* so far; the second is the GPU's part of the first */
    duration batch;               /* from one finish to the next */
    bool keeping;    /* whether memory-hard solutions are of the time that is measured */
    bool on_a_cycle; /* whether each lease begins with a graph that has one */
    void *scratch;
    kept_solution *kept;
    size_t kept_count;
} runner;

static bool is_memory_hard(const runner *r) {
    return algorithm_verifies_slowly(r->out->plan->alg);
}

/* The light caches that are mapped, of which a rig's workers share one copy. */
static uint64_t shared_host_memory(void) {
    FILE *mappings = fopen("/proc/self/maps", "re");
    uint64_t bytes = 0;
    for (char line[PATH_MAX], *end; mappings && fgets(line, sizeof line, mappings);) {
        const uint64_t start = strtoull(line, &end, 16);
        if (strstr(end, ".light1"))
            bytes += strtoull(end + 1, NULL, 16) - start;
    }
    if (mappings)
        fclose(mappings);
    return bytes;
}

/* A line of /proc/self/status, such as "VmRSS:", in bytes; 0 when the system does not say. */
static uint64_t host_memory(const char *key) {
    error ignored;
    char *status = file_read("/proc/self/status", MAX_STATUS_FILE, NULL, &ignored);
    const char *line = status ? strstr(status, key) : NULL;
    uint64_t bytes = line ? 1024 * strtoull(line + strlen(key), NULL, 10) : 0;
    free(status);
    return bytes;
}

/* A driver takes most of its host memory for the first context, before any of our own work. */
static uint64_t driver_host_memory(const device *dev) {
    cl_device_id handle = dev->handle;
    cl_context context = clCreateContext(NULL, 1, &handle, NULL, NULL, NULL);
    cl_command_queue queue = context ? clCreateCommandQueue(context, handle, 0, NULL) : NULL;
    uint64_t bytes = host_memory("VmRSS:");
    if (queue)
        clReleaseCommandQueue(queue);
    if (context)
        clReleaseContext(context);
    return bytes;
}

static void count_solution(void *context, const solution *result) {
    runner *r = context;
    if (is_memory_hard(r)) {
        r->kept = must_resize(r->kept, r->kept_count + 1, sizeof *r->kept);
        /* While solutions are kept, each lease is one block after the last. */
        const uint32_t height = r->work.header.height - (uint32_t)(r->work.id - result->lease);
        r->kept[r->kept_count] = (kept_solution){*result, height};
        r->kept_count += r->keeping;
        return;
    }
    lease any_part = r->work;
    any_part.first = 0;
    checked out;
    if (recheck_solution(r->engine, &any_part, result, r->out->dev.id, r->scratch, &out))
        r->out->verified++;
    else
        r->out->invalid++;
}

/* A step in which the solver began to prepare counts as searching, as most of it may be. */
static bool note_step(void *context, error *err) {
    (void)err;
    runner *r = context;
    const instant now = clock_now();
    if (r->progress.preparing) {
        r->preparing += now - r->stepped_at;
        r->building += r->progress.waits_for_host ? 0 : now - r->stepped_at;
    }
    r->progress = solver_get_progress(r->engine);
    r->stepped_at = now;
    /* A CPU's driver may compile at any launch. */
    const bool is_steady = r->out->setup > 0 && r->out->dev.kind != DEVICE_CPU;
    r->out->task = r->progress.waits_for_host ? BENCHMARK_BUILDS
                   : is_steady                ? BENCHMARK_SEARCHES
                                              : BENCHMARK_TESTS;
    r->out->slices = r->progress.slices;
    return true;
}

static bool step(runner *r, error *err) {
    const solution_sink sink = {count_solution, r};
    return solver_step(r->engine, &sink, err) && note_step(r, err);
}

/* The header is the same in every run, so that runs search the same graphs. */
static bool start_lease(runner *r, error *err) {
    static const uint8_t bytes[HEADER_CAPACITY] = "Rookery bench";
    const algorithm *alg = r->out->plan->alg;
    const uint32_t height = r->work.header.height;
    if (!alg->lay_out(NULL, bytes, alg->header_size, &r->work.header, err))
        return false;
    r->work.header.height = height;
    header_widen_nonce(&r->work.header);
    r->work.first = r->work.id << 32;
    if (r->on_a_cycle) {
        const lease known = cuckoo_known_answer(alg);
        r->work.header = known.header;
        r->work.first = known.first;
    }
    r->work.id++;
    r->work.last = header_last_nonce(&r->work.header);
    r->work.target = u256_max();
    store_be64(r->work.target.bytes, UINT64_MAX / r->difficulty);
    return solver_add(r->engine, &r->work) || FAIL(err, "the solver refused a lease");
}

static bool replace_lease(runner *r, error *err) {
    solver_cancel(r->engine, r->work.id, true);
    do {
        if (!step(r, err))
            return false;
    } while (!r->progress.idle);
    return start_lease(r, err);
}

/* The batches in flight end, as they would for a pool that still takes the old job. */
static bool begin_block(runner *r, error *err) {
    solver_cancel(r->engine, r->work.id, false);
    r->work.header.height++;
    return start_lease(r, err);
}

static bool search_until_finish(runner *r, error *err) {
    for (uint64_t before = r->progress.finished; r->progress.finished == before;) {
        if (!step(r, err))
            return false;
        if (r->progress.idle)
            return FAIL(err, "the solver went idle with work left");
    }
    return true;
}

static bool wait_for_others(runner *r, benchmark_stage stage, error *err) {
    r->out->stage = stage;
    while (r->out->plan->slowest < stage) {
        if (!step(r, err))
            return false;
    }
    return true;
}

/* From one finish to another, so that no part of a batch is counted or left out. */
static bool measure_rate(runner *r, duration length, duration block_time, error *err) {
    if (!search_until_finish(r, err))
        return false;
    const solver_progress start = r->progress;
    uint64_t verified_before = r->out->verified;
    instant began = clock_now();
    duration cpu_before = clock_cpu_time();
    duration batches = 0;
    instant block_ends = block_time > 0 ? began + block_time : NEVER;
    r->preparing = 0;
    r->kept_count = 0;
    r->keeping = true;
    do {
        if (clock_now() >= block_ends) {
            block_ends += block_time;
            if (!begin_block(r, err))
                return false;
        }
        if (!search_until_finish(r, err))
            return false;
        batches++;
    } while (r->progress.finished_at - start.finished_at < MAX(length, 1));
    r->keeping = false;
    r->out->finished = r->progress.finished - start.finished;
    r->out->solutions = r->out->verified - verified_before;
    r->out->solution_work = (double)r->difficulty * r->out->plan->alg->work_per_solution;
    const duration whole = r->progress.finished_at - start.finished_at;
    r->out->elapsed = MAX(whole - r->preparing, 1);
    if (block_time > 0)
        r->out->rate_over_blocks = (double)r->out->finished * SECOND / (double)whole;
    r->batch = r->out->elapsed / batches;
    r->out->cpu_cores = (double)(clock_cpu_time() - cpu_before) / (double)(clock_now() - began);
    const uint64_t resident = host_memory("VmRSS:");
    r->out->host_mining_bytes = resident - MIN(shared_host_memory(), resident);
    return true;
}

static void aim_at(runner *r, double rate) {
    const double solutions = is_memory_hard(r) ? HARD_SOLUTIONS_PER_SECOND : SOLUTIONS_PER_SECOND;
    r->difficulty = MAX(1, (uint64_t)(rate / r->out->plan->alg->work_per_solution / solutions));
}

/* Searches until the solver does nothing else, or until the deadline. */
static bool settle(runner *r, instant deadline, error *err) {
    do {
        if (!search_until_finish(r, err))
            return false;
    } while ((r->progress.tuning || r->progress.prefetching) && clock_now() < deadline);
    return true;
}

/* Where solutions are too many to take them all, the target follows from the device's own rate.
 * That is taken twice, since the first launches are still finding their size; but one memory-hard
 * batch is long enough. */
static bool warm_up(runner *r, error *err) {
    aim_at(r, r->out->plan->alg->fast_gpu_rate);
    if (!start_lease(r, err))
        return false;
    if (r->out->plan->alg->dataset) {
        if (!settle(r, clock_now() + MAX_SETTLING, err))
            return false;
    } else if (is_memory_hard(r)) {
        const instant began = clock_now();
        if (!search_until_finish(r, err))
            return false;
        aim_at(r, (double)r->progress.finished * SECOND / (double)(clock_now() - began));
        return replace_lease(r, err);
    }
    if (r->difficulty > 1) {
        for (int turn = 0; turn < 2; turn++) {
            if (!measure_rate(r, SETTLING_TIME, 0, err))
                return false;
        }
        aim_at(r, (double)r->out->finished * SECOND / (double)r->out->elapsed);
        if (!replace_lease(r, err))
            return false;
    }
    return search_until_finish(r, err);
}

static void record_timings(runner *r) {
    kernel_timing timings[BENCHMARK_MAX_KERNELS];
    size_t count = solver_get_timings(r->engine, timings, COUNT_OF(timings));
    r->out->kernel_count = MIN(count, COUNT_OF(timings));
    for (size_t i = 0; i < r->out->kernel_count; i++) {
        benchmark_kernel *kernel = &r->out->kernels[i];
        text_copy(kernel->name, sizeof kernel->name, timings[i].name);
        kernel->timing = timings[i];
        kernel->timing.name = NULL;
    }
}

/* Replaces the lease at random moments, as new blocks would. A worker learns of a block only
 * between steps, so the longest such wait is added to the solver's own slowest abort. */
static bool measure_aborts(runner *r, error *err) {
    uint64_t wanted = r->out->plan->aborts;
    /* Every moment of a batch, and the handing over to the next. A cycle's recovery is the longest
     * to wait for, and takes up to another graph's time. */
    r->on_a_cycle = strcmp(r->out->plan->alg->family, "cuckoo") == 0;
    const duration whole = r->batch + r->batch / 4 + (r->on_a_cycle ? r->batch : 0);
    duration spread = MIN(MAX(whole, 50 * MILLISECOND), 60 * SECOND);
    duration longest_wait = 0;
    uint64_t before = r->progress.aborts;
    for (uint64_t tries = 0;
         r->progress.aborts - before < wanted && tries / TRIES_PER_ABORT < wanted; tries++) {
        instant block = clock_now() + randombytes_uniform((uint32_t)spread);
        while (clock_now() < block) {
            if (!step(r, err))
                return false;
        }
        longest_wait = MAX(longest_wait, clock_now() - block);
        if (!replace_lease(r, err))
            return false;
    }
    r->out->aborts = r->progress.aborts - before;
    r->out->slowest_abort = r->progress.slowest_abort + longest_wait;
    return true;
}

/* Where every block has its own dataset: times one new block until the solver only searches again,
 * and spreads what that cost over the chain's block time. */
static bool measure_block(runner *r, error *err) {
    benchmark *out = r->out;
    const algorithm *alg = out->plan->alg;
    epoch e;
    if (!alg->dataset || out->plan->block_time > 0 ||
        !epoch_of_height(alg, r->work.header.height, &e, err) || e.last_height > e.first_height ||
        e.last_height == alg->dataset->max_height)
        return true;
    const solver_progress start = r->progress;
    const double block_time = alg->dataset->block_seconds * SECOND;
    solver_cancel(r->engine, r->work.id, true);
    if (!begin_block(r, err) || !settle(r, start.finished_at + (duration)block_time, err))
        return false;
    const double pace = (double)out->finished / (double)out->elapsed;
    const double elapsed = (double)(r->progress.finished_at - start.finished_at);
    const double rest = MAX(block_time - elapsed, 0);
    out->rate_over_blocks =
        ((double)(r->progress.finished - start.finished) + rest * pace) * SECOND / (elapsed + rest);
    return true;
}

static void note_plan(runner *r) {
    text_printable(r->out->plan_text, sizeof r->out->plan_text,
                   solver_get_progress(r->engine).plan);
}

static bool measure(runner *r, instant began, error *err) {
    const benchmark_plan *plan = r->out->plan;
    note_plan(r); /* for the report of a failure; with a dataset it can still change */
    r->stepped_at = clock_now();
    if (!solver_self_test(r->engine, err))
        return false;
    r->progress = solver_get_progress(r->engine);
    r->out->building = r->building;
    r->out->setup = clock_now() - began;
    if (!warm_up(r, err) || !wait_for_others(r, BENCHMARK_WARM, err))
        return false;
    r->out->power.running = true;
    if (!measure_rate(r, plan->length, plan->block_time, err))
        return false;
    r->out->power.running = false;
    if (plan->options.profile)
        record_timings(r);
    if (!measure_block(r, err) || !wait_for_others(r, BENCHMARK_MEASURED, err) ||
        !measure_aborts(r, err))
        return false;
    note_plan(r);
    r->out->overflows = r->progress.overflows;
    r->out->memory_bytes = r->progress.memory_bytes;
    r->out->host_peak_bytes = host_memory("VmHWM:");
    solver_cancel(r->engine, r->work.id, true);
    return true;
}

static void recheck_kept(runner *r) {
    benchmark *out = r->out;
    r->work.first = 0;
    out->verified = recheck_solutions(r->engine, &r->work, r->kept, r->kept_count, out->dev.id);
    out->invalid = r->kept_count - out->verified;
    out->solutions = out->verified;
}

void benchmark_run(void *argument) {
    runner r = {.out = argument, .scratch = algorithm_new_scratch()};
    benchmark *out = r.out;
    const instant began = clock_now();
    solver_options options = out->plan->options;
    options.test_observer = (step_observer){note_step, &r};
    r.work.header.height = options.height;
    device_table list;
    if (device_discover(out->dev.id, &list, &out->err)) {
        out->host_driver_bytes = driver_host_memory(&list.items[0]);
        r.engine = solver_open(out->plan->alg, &list.items[0], &options, &out->err);
    }
    out->failed = !r.engine || !measure(&r, began, &out->err);
    out->task = BENCHMARK_RECHECKS;
    if (!out->failed && is_memory_hard(&r))
        recheck_kept(&r);
    out->task = BENCHMARK_TESTS;
    solver_close(&r.engine);
    free(r.kept);
    free(r.scratch);
    out->stage = BENCHMARK_OVER;
}
