/* rookery-agent bench */
#include <inttypes.h>
#include <stdio.h>

#include "agent/commands.h"
#include "agent/fit.h"
#include "agent/isolate.h"
#include "agent/output.h"
#include "agent/settings.h"
#include "agent/trial.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/number.h"

typedef struct {
    trial_plan plan;
    trial trials[MOST_DEVICES];
    pid_t children[MOST_DEVICES]; /* -1 once ended */
    size_t count;
} bench;

static double seconds_of(const trial *t) {
    return (double)t->elapsed / SECOND;
}

static double rate_of(const trial *t) {
    return (double)t->finished / seconds_of(t);
}

static double verified_rate_of(const trial *t) {
    return t->proved / seconds_of(t);
}

static double slowest_abort_ms(const trial *t) {
    return (double)t->slowest_abort / MILLISECOND;
}

static json_t *kernels_json(const trial *t) {
    json_t *kernels = json_array();
    for (size_t i = 0; i < t->kernel_count; i++) {
        const kernel_timing *times = &t->kernels[i].timing;
        json_array_append_new(kernels, json_pack("{ss sI sf sf sf}", "name", t->kernels[i].name,
                                                 "count", (json_int_t)times->count, "least_ms",
                                                 times->least_ms, "mean_ms", times->mean_ms,
                                                 "greatest_ms", times->greatest_ms));
    }
    return kernels;
}

static void print_json(const trial *t) {
    const struct {
        const char *key;
        uint64_t value;
    } counts[] = {
        {"verified", t->verified},
        {"invalid", t->invalid},
        {"overflows", t->overflows},
        {"memory_bytes", t->memory_bytes},
        {"host_driver_bytes", t->host_driver_bytes},
        {"host_mining_bytes", t->host_mining_bytes},
        {"host_extra_bytes",
         t->host_mining_bytes - MIN(t->host_driver_bytes, t->host_mining_bytes)},
        {"host_peak_bytes", t->host_peak_bytes},
    };
    json_t *line = json_pack("{ss ss ss ss sf sf sf}", "device", t->dev.id, "model", t->dev.model,
                             "algorithm", t->plan->alg->name, "plan", t->plan_text, "rate",
                             rate_of(t), "seconds", seconds_of(t), "cpu_cores", t->cpu_cores);
    json_object_set_new(line, "rate_verified", json_real(verified_rate_of(t)));
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        json_object_set_new(line, counts[i].key, json_integer((json_int_t)counts[i].value));
    if (t->plan->aborts > 0) {
        json_object_set_new(line, "aborts", json_integer((json_int_t)t->aborts));
        json_object_set_new(line, "slowest_abort_ms", json_real(slowest_abort_ms(t)));
    }
    if (t->plan->options.profile)
        json_object_set_new(line, "kernels", kernels_json(t));
    output_json(line);
}

static void print_kernels(const trial *t) {
    printf("  %-24s %9s %10s %10s %12s %7s\n", "kernel", "count", "least ms", "mean ms",
           "greatest ms", "share");
    double total_ms = 0;
    for (size_t i = 0; i < t->kernel_count; i++)
        total_ms += (double)t->kernels[i].timing.count * t->kernels[i].timing.mean_ms;
    for (size_t i = 0; i < t->kernel_count; i++) {
        const kernel_timing *times = &t->kernels[i].timing;
        double share = total_ms > 0 ? (double)times->count * times->mean_ms / total_ms : 0;
        printf("  %-24s %9" PRIu64 " %10.3f %10.3f %12.3f %5.1f %%\n", t->kernels[i].name,
               times->count, times->least_ms, times->mean_ms, times->greatest_ms, 100 * share);
    }
}

static void print_text(const trial *t) {
    char text[3][NUMBER_TEXT_SIZE];
    printf("%s  %s\n", t->dev.id, t->dev.model);
    printf("  %s: %s over %.1f s\n", t->plan->alg->name,
           number_format_rate(rate_of(t), t->plan->alg->unit, text[0]), seconds_of(t));
    printf("  device: %s; %s\n", number_format_bytes(t->memory_bytes, text[0]), t->plan_text);
    printf("  finds: %" PRIu64 " verified, %" PRIu64 " invalid; %" PRIu64
           " overflows; they prove %s\n",
           t->verified, t->invalid, t->overflows,
           number_format_rate(verified_rate_of(t), t->plan->alg->unit, text[0]));
    printf("  host: %.2f cores; %s with the driver alone, %s while mining, %s at the peak\n",
           t->cpu_cores, number_format_bytes(t->host_driver_bytes, text[0]),
           number_format_bytes(t->host_mining_bytes, text[1]),
           number_format_bytes(t->host_peak_bytes, text[2]));
    if (t->plan->aborts > 0)
        printf("  aborts: %" PRIu64 ", the slowest in %.1f ms\n", t->aborts, slowest_abort_ms(t));
    if (t->plan->options.profile)
        print_kernels(t);
}

static void start_trials(bench *b, const device_list *list) {
    for (size_t i = 0; i < list->count; i++) {
        const device *dev = &list->items[i];
        error why;
        if (!fit_check(b->plan.alg, dev, b->plan.options.memory_cap, &why)) {
            log_warning("%s (%s): %s; it is passed over", dev->id, dev->model, why.text);
            continue;
        }
        trial *t = &b->trials[b->count];
        t->plan = &b->plan;
        t->dev = *dev;
        pid_t child = isolate_start(trial_run, t, &t->err);
        b->children[b->count++] = child;
        if (child < 0)
            t->failed = true;
    }
}

/* Returns whether any trial is still running. */
static bool watch_trials(bench *b) {
    bool running = false;
    trial_stage slowest = TRIAL_OVER;
    for (size_t i = 0; i < b->count; i++) {
        trial *t = &b->trials[i];
        error how;
        if (b->children[i] < 0)
            continue;
        if (!isolate_ended(b->children[i], &how)) {
            trial_stage stage = t->stage;
            slowest = MIN(slowest, stage);
            running = true;
            continue;
        }
        b->children[i] = -1;
        if (t->stage != TRIAL_OVER && !t->failed) {
            t->failed = true;
            error_set(&t->err, "its process %s", how.text);
        }
    }
    b->plan.slowest = slowest;
    return running;
}

static int run_bench(bench *b, const settings *set, bool json) {
    device_list list;
    error err;
    if (!isolate_discover(set->devices, set->discovery_limit, &list, &err))
        return output_failure(&err);
    start_trials(b, &list);
    if (b->count == 0)
        log_error("no selected device has the memory for %s", b->plan.alg->name);
    while (watch_trials(b))
        clock_sleep(20 * MILLISECOND);
    bool done = b->count > 0;
    for (size_t i = 0; i < b->count; i++) {
        const trial *t = &b->trials[i];
        if (t->failed)
            log_error("%s (%s): %s", t->dev.id, t->dev.model, t->err.text);
        else
            (json ? print_json : print_text)(t);
        done = done && !t->failed && t->invalid == 0;
    }
    return output_status(done);
}

int command_bench(int argc, char **argv, void *context) {
    (void)context;
    bench *b = isolate_shared_memory(sizeof *b);
    const char *name = NULL;
    double seconds = 20;
    bool json = false;
    bool profile = false;
    const option options[] = {
        {"algorithm", "NAME", "such as cuckatoo32", true, .text = &name},
        {"seconds", "N", "how long to measure (20)", .decimal = &seconds},
        {"profile", NULL, "also time each kernel", .flag = &profile},
        {"aborts", "N", "then abort N batches at random moments, as new blocks would",
         .integer = &b->plan.aborts},
        {"json", NULL, "print a JSON line for each device", .flag = &json},
    };
    const command cmd = {
        .name = "rookery-agent bench",
        .help = "Measures the sustained rate of every selected device at once, through the mining\n"
                "code, with start-up left out.",
        .options = options,
        .option_count = COUNT_OF(options),
    };
    settings set;
    int status = EXIT_USAGE;
    if (!settings_parse(&set, &cmd, argc, argv, &status))
        return status;
    error err;
    b->plan.alg = algorithm_find(name, &err);
    if (!b->plan.alg)
        return options_refuse(&cmd, "%s", err.text);
    b->plan.length = settings_seconds(seconds);
    b->plan.options = settings_solver_options(&set);
    b->plan.options.profile = profile;
    return run_bench(b, &set, json);
}
