/* rookery-agent bench */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "agent/cli/bench_output.h"
#include "agent/cli/command.h"
#include "agent/gpu/watchdog.h"
#include "agent/hardware/discovery.h"
#include "agent/ipc/isolate.h"
#include "common/log.h"
#include "common/memory.h"
#include "pow/cuckoo.h"

/* A GPU fails with six standard deviations fewer solutions than this part of its rate would give,
 * which a sound one does less than once in 10^7 runs. */
#define MIN_PROVED_PART 0.8
#define DEVIATIONS 6

typedef struct {
    pid_t process; /* -1 once ended */
    pid_t meter;   /* 0 or -1 for none */
    watchdog watch;
    uint64_t slices; /* at the last look */
    size_t device;   /* its place in the list */
} child;

typedef struct {
    benchmark_plan plan;
    benchmark benchmarks[MAX_DEVICES];
    child children[MAX_DEVICES];
    bool has_hung[MAX_DEVICES]; /* by place in the list */
    size_t count;
    bool json;
    FILE *table; /* for --report; else NULL */
} bench_run;

static void start_benchmarks(bench_run *run, const settings *set, const device_table *list) {
    for (size_t i = 0; i < list->count; i++) {
        const device *dev = &list->items[i];
        error why = {"it hung before"};
        if (run->has_hung[i] ||
            !settings_check_fit_at(set, run->plan.alg, run->plan.options.height, dev, &why)) {
            log_warning("%s (%s): %s; it is skipped", dev->id, dev->model, why.text);
            continue;
        }
        benchmark *b = &run->benchmarks[run->count];
        b->plan = &run->plan;
        b->dev = *dev;
        b->power.dev = &b->dev;
        child *own = &run->children[run->count++];
        *own = (child){.watch = {.kind = dev->kind}, .device = i};
        if (sensors_are_supported(dev, &why))
            own->meter = isolate_start(sensors_meter_power, &b->power, &why);
        own->process = isolate_start(benchmark_run, b, &b->err);
        if (own->process < 0)
            b->failed = true;
    }
}

/* By the limits that a worker has when it mines. */
static bool hangs(child *own, const benchmark *b) {
    static const worker_phase phases[] = {[BENCHMARK_BUILDS] = WORKER_BUILDING,
                                          [BENCHMARK_TESTS] = WORKER_TESTING,
                                          [BENCHMARK_SEARCHES] = WORKER_READY,
                                          [BENCHMARK_RECHECKS] = NO_WORKER};
    const worker_phase phase = phases[b->task];
    const uint64_t slices = b->slices;
    if (phase != own->watch.phase || slices != own->slices)
        watchdog_enter(&own->watch, phase);
    own->slices = slices;
    return watchdog_is_overdue(&own->watch, clock_now());
}

/* Returns whether any benchmark is still running. */
static bool watch_benchmarks(bench_run *run) {
    bool running = false;
    benchmark_stage slowest = BENCHMARK_OVER;
    for (size_t i = 0; i < run->count; i++) {
        benchmark *b = &run->benchmarks[i];
        child *own = &run->children[i];
        error how;
        if (own->process < 0)
            continue;
        if (hangs(own, b)) {
            isolate_wait(own->process, clock_now(), &how);
            run->has_hung[own->device] = true;
            error_set(&how, "hung for %" PRId64 " s; see dmesg and the GPU's clocks",
                      own->watch.waited / SECOND);
        } else if (!isolate_ended(own->process, &how)) {
            benchmark_stage stage = b->stage;
            slowest = MIN(slowest, stage);
            running = true;
            continue;
        }
        own->process = -1;
        if (b->stage != BENCHMARK_OVER && !b->failed) {
            b->failed = true;
            error_set(&b->err, "its process %s", how.text);
        }
    }
    run->plan.slowest = slowest;
    return running;
}

static void end_meters(bench_run *run) {
    const instant deadline = clock_now() + SECOND;
    for (size_t i = 0; i < run->count; i++)
        run->benchmarks[i].power.over = true;
    error how;
    for (size_t i = 0; i < run->count; i++) {
        if (run->children[i].meter > 0)
            isolate_wait(run->children[i].meter, deadline, &how);
    }
}

/* Whether it ran, every result was right, and the results bear out its rate. */
static bool is_sound(const benchmark *b, error *why) {
    if (b->failed)
        return FAIL(why, "%s", b->err.text);
    if (b->invalid > 0)
        return FAIL(why, "%" PRIu64 " solutions were invalid; check the GPU's clocks", b->invalid);
    if (b->overflows > 0)
        return FAIL(why, "full buffers dropped %" PRIu64 " items, which may cost solutions",
                    b->overflows);
    const double due = (double)b->finished / b->solution_work, least = MIN_PROVED_PART * due;
    return (double)b->solutions >= least - DEVIATIONS * sqrt(least) ||
           FAIL(why, "it found %" PRIu64 " solutions of about %.0f; check the GPU's clocks",
                b->solutions, due);
}

/* Returns whether all that ran were sound. */
static bool run_algorithm(bench_run *run, const settings *set, const device_table *list) {
    memset(run->benchmarks, 0, sizeof run->benchmarks);
    run->count = 0;
    run->plan.slowest = BENCHMARK_STARTING;
    start_benchmarks(run, set, list);
    while (watch_benchmarks(run))
        clock_sleep(20 * MILLISECOND);
    end_meters(run);
    bool all_sound = true;
    for (const benchmark *b = run->benchmarks; b < run->benchmarks + run->count; b++) {
        error why;
        const bool sound = is_sound(b, &why);
        all_sound = all_sound && sound;
        if (!sound)
            log_error("%s (%s): %s", b->dev.id, b->dev.model, why.text);
        if (run->table)
            bench_write_row(run->table, b, sound ? NULL : why.text);
        else if (!b->failed)
            (run->json ? bench_print_json : bench_print_text)(b);
    }
    return all_sound;
}

static bool is_for_tests(const algorithm *alg) {
    return strstr(alg->name, "-toy") ||
           (strcmp(alg->family, "cuckoo") == 0 && alg->variant < CUCKOO_MIN_COIN_BITS);
}

static bool run_every_algorithm(bench_run *run, const settings *set, const device_table *list,
                                bool *any_fits) {
    bool sound = true;
    for (size_t i = 0; i < algorithm_gpu_count(); i++) {
        run->plan.alg = algorithm_at(i);
        if (is_for_tests(run->plan.alg))
            continue;
        error unreachable;
        command_read_height(run->plan.alg, NULL, &run->plan.options.height, &unreachable);
        log_info("measuring %s", run->plan.alg->name);
        sound = run_algorithm(run, set, list) && sound;
        *any_fits = *any_fits || run->count > 0;
    }
    return sound;
}

/* The table comes at the end, so that no line of the log lands in it. */
static int run_bench(bench_run *run, const settings *set, bool report) {
    device_table list;
    error err;
    if (!discovery_run(set->devices, set->discovery_limit, &list, &err))
        return command_fail(&err);
    char *table = NULL;
    size_t size = 0;
    run->table = report && !run->json ? open_memstream(&table, &size) : NULL;
    const algorithm *only = run->plan.alg;
    bool any_fits = false;
    const bool sound =
        only ? run_algorithm(run, set, &list) : run_every_algorithm(run, set, &list, &any_fits);
    any_fits = any_fits || run->count > 0;
    if (!any_fits)
        log_error("no selected GPU has the memory for %s", only ? only->name : "any algorithm");
    if (run->table && fclose(run->table) == 0 && any_fits) {
        bench_write_heading(stdout);
        fputs(table, stdout);
    }
    free(table);
    return command_finish(sound && any_fits);
}

static bool read_algorithm(benchmark_plan *plan, const char *name, const char *height, bool report,
                           error *err) {
    if (!name && !report)
        return FAIL(err, "--algorithm is required, unless --report runs them all");
    if (!name)
        return !(height || plan->block_time > 0 || plan->options.plan) ||
               FAIL(err, "--height, --block-seconds and --plan need --algorithm");
    plan->alg = algorithm_find(name, err);
    return plan->alg && command_read_height(plan->alg, height, &plan->options.height, err) &&
           (plan->block_time == 0 || plan->alg->dataset ||
            FAIL(err, "--block-seconds is for an algorithm with a dataset"));
}

int command_bench(int argc, char **argv, void *context) {
    bench_run *run = isolate_shared_memory(sizeof *run);
    const char *name = NULL, *height = NULL;
    double seconds = NAN, block_seconds = 0;
    bool report = false, profile = false;
    const option options[] = {
        {"algorithm", "NAME", "such as cuckatoo32", .text = &name},
        {"report", NULL, "run every algorithm that fits, and print one table", .flag = &report},
        {"seconds", "N", "how long to measure (20, or 5 with --report)", .decimal = &seconds},
        {"height", "N", "the block's, with a dataset (the chain's at this release)",
         .text = &height},
        {"block-seconds", "N", "raise the height this often while measuring",
         .decimal = &block_seconds},
        {"profile", NULL, "also time each kernel", .flag = &profile},
        {"aborts", "N", "then abort N batches at random moments, as new blocks would",
         .integer = &run->plan.aborts},
        {"json", NULL, "print a JSON line for each GPU", .flag = &run->json},
    };
    const char *help =
        "Measures the sustained rate of every selected GPU at once, through the mining\n"
        "code, with start-up left out. It fails if a GPU misses a known answer, gives an\n"
        "invalid solution, drops edges or finds too few solutions for its rate.";
    const settings *set = command_parse(context, argc, argv, help, options, COUNT_OF(options));
    run->plan.block_time = command_seconds(block_seconds);
    run->plan.length = command_seconds(!isnan(seconds) ? seconds : report ? 5 : 20);
    run->plan.options = settings_solver_options(set);
    run->plan.options.profile = profile;
    error err;
    if (!read_algorithm(&run->plan, name, height, report, &err))
        return command_refuse(argv, &err);
    return run_bench(run, set, report);
}
