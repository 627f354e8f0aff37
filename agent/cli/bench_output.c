#include "agent/cli/bench_output.h"

#include <inttypes.h>
#include <string.h>

#include "agent/cli/command.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/number.h"
#include "common/text.h"
#include "common/version.h"

static double seconds_of(const benchmark *b) {
    return (double)b->elapsed / SECOND;
}

static double rate_of(const benchmark *b) {
    return (double)b->finished / seconds_of(b);
}

static double verified_rate_of(const benchmark *b) {
    return (double)b->solutions * b->solution_work / seconds_of(b);
}

static double slowest_abort_ms(const benchmark *b) {
    return (double)b->slowest_abort / MILLISECOND;
}

static json_t *kernels_json(const benchmark *b) {
    json_t *kernels = json_array();
    for (size_t i = 0; i < b->kernel_count; i++) {
        const kernel_timing *times = &b->kernels[i].timing;
        json_array_append_new(kernels, json_pack("{ss sI sf sf sf}", "name", b->kernels[i].name,
                                                 "count", (json_int_t)times->count, "least_ms",
                                                 times->least_ms, "mean_ms", times->mean_ms,
                                                 "greatest_ms", times->greatest_ms));
    }
    return kernels;
}

static void add_extras(json_t *line, const benchmark *b) {
    const struct {
        const char *key;
        double value; /* 0 where it does not apply */
    } figures[] = {
        {"setup_seconds", (double)b->setup / SECOND},
        {"dataset_seconds", (double)b->building / SECOND},
        {"rate_over_blocks", b->rate_over_blocks},
        {"watts", sensors_metered_watts(&b->power)},
    };
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        if (figures[i].value > 0)
            json_object_set_new(line, figures[i].key, json_real(figures[i].value));
    }
    if (b->plan->alg->dataset)
        json_object_set_new(line, "height", json_integer(b->plan->options.height));
}

void bench_print_json(const benchmark *b) {
    const struct {
        const char *key;
        uint64_t value;
    } counts[] = {
        {"verified", b->verified},
        {"invalid", b->invalid},
        {"overflows", b->overflows},
        {"memory_bytes", b->memory_bytes},
        {"host_driver_bytes", b->host_driver_bytes},
        {"host_mining_bytes", b->host_mining_bytes},
        {"host_extra_bytes",
         b->host_mining_bytes - MIN(b->host_driver_bytes, b->host_mining_bytes)},
        {"host_peak_bytes", b->host_peak_bytes},
    };
    json_t *line = json_pack("{ss ss ss ss sf sf sf}", "device", b->dev.id, "model", b->dev.model,
                             "algorithm", b->plan->alg->name, "plan", b->plan_text, "rate",
                             rate_of(b), "seconds", seconds_of(b), "cpu_cores", b->cpu_cores);
    json_object_set_new(line, "rate_verified", json_real(verified_rate_of(b)));
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        json_object_set_new(line, counts[i].key, json_integer((json_int_t)counts[i].value));
    add_extras(line, b);
    if (b->plan->aborts > 0) {
        json_object_set_new(line, "aborts", json_integer((json_int_t)b->aborts));
        json_object_set_new(line, "slowest_abort_ms", json_real(slowest_abort_ms(b)));
    }
    if (b->plan->options.profile)
        json_object_set_new(line, "kernels", kernels_json(b));
    command_print_json(line);
}

static void print_kernels(const benchmark *b) {
    printf("  %-24s %9s %10s %10s %12s %7s\n", "kernel", "count", "least ms", "mean ms",
           "greatest ms", "share");
    double total_ms = 0;
    for (size_t i = 0; i < b->kernel_count; i++)
        total_ms += (double)b->kernels[i].timing.count * b->kernels[i].timing.mean_ms;
    for (size_t i = 0; i < b->kernel_count; i++) {
        const kernel_timing *times = &b->kernels[i].timing;
        double share = total_ms > 0 ? (double)times->count * times->mean_ms / total_ms : 0;
        printf("  %-24s %9" PRIu64 " %10.3f %10.3f %12.3f %5.1f %%\n", b->kernels[i].name,
               times->count, times->least_ms, times->mean_ms, times->greatest_ms, 100 * share);
    }
}

void bench_print_text(const benchmark *b) {
    char text[3][NUMBER_TEXT_SIZE];
    printf("%s  %s\n", b->dev.id, b->dev.model);
    printf("  %s: %s over %.1f s\n", b->plan->alg->name,
           number_format_rate(rate_of(b), b->plan->alg->unit, text[0]), seconds_of(b));
    if (b->rate_over_blocks > 0)
        printf("  over whole blocks, with what each has to build: %s\n",
               number_format_rate(b->rate_over_blocks, b->plan->alg->unit, text[0]));
    if (sensors_metered_watts(&b->power) > 0)
        printf("  power: %.0f W\n", sensors_metered_watts(&b->power));
    printf("  setup: %.1f s", (double)b->setup / SECOND);
    if (b->plan->alg->dataset)
        printf(", with %.1f s for the dataset of height %" PRIu32, (double)b->building / SECOND,
               b->plan->options.height);
    printf("\n  memory: %s; %s\n", number_format_bytes(b->memory_bytes, text[0]), b->plan_text);
    printf("  solutions: %" PRIu64 " verified, %" PRIu64 " invalid; %" PRIu64
           " overflows; they prove %s\n",
           b->verified, b->invalid, b->overflows,
           number_format_rate(verified_rate_of(b), b->plan->alg->unit, text[0]));
    printf("  host: %.2f cores; %s with the driver alone, %s while mining, %s at the peak\n",
           b->cpu_cores, number_format_bytes(b->host_driver_bytes, text[0]),
           number_format_bytes(b->host_mining_bytes, text[1]),
           number_format_bytes(b->host_peak_bytes, text[2]));
    if (b->plan->aborts > 0)
        printf("  aborts: %" PRIu64 ", the slowest in %.1f ms\n", b->aborts, slowest_abort_ms(b));
    if (b->plan->options.profile)
        print_kernels(b);
}

void bench_write_heading(FILE *out) {
    fputs("Rookery " ROOKERY_VERSION "\n\n"
          "| GPU | Model | Driver | Algorithm | Plan | Rate | Watts | Result |\n"
          "|---|---|---|---|---|---|---|---|\n",
          out);
}

/* The text may be a driver's, and must stay in its cell. */
static void write_cell(FILE *out, const char *text) {
    error shown;
    fputs("| ", out);
    for (const char *c = text_printable(shown.text, sizeof shown.text, text); *c; c++)
        fprintf(out, "%s%c", strchr("|\\<[*`", *c) ? "\\" : "", *c);
    fputc(' ', out);
}

void bench_write_row(FILE *out, const benchmark *b, const char *problem) {
    char rate[NUMBER_TEXT_SIZE] = "", watts[NUMBER_TEXT_SIZE] = "";
    if (!b->failed)
        number_format_rate(rate_of(b), b->plan->alg->unit, rate);
    if (!b->failed && sensors_metered_watts(&b->power) > 0)
        snprintf(watts, sizeof watts, "%.0f", sensors_metered_watts(&b->power));
    const char *cells[] = {
        b->dev.id,    b->dev.model, b->dev.driver, b->plan->alg->name,
        b->plan_text, rate,         watts,         problem ? problem : "correct"};
    for (size_t i = 0; i < COUNT_OF(cells); i++)
        write_cell(out, cells[i]);
    fputs("|\n", out);
    if (!problem) /* for a report that is stopped before its table */
        log_info("%s: %s makes %s; %s", b->dev.id, b->plan->alg->name, rate, b->plan_text);
}
