/* Mines an algorithm that has a dataset, through the solver, and verifies what it finds. */
#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/hex.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/number.h"
#include "common/options.h"
#include "kernels/solver.h"
#include "pow/autolykos2.h"
#include "pow/ethash.h"
#include "pow/kawpow.h"
#include "pow/octopus.h"
#include "pow/words.h"

enum { MAX_SOLUTIONS = 4096, EXPECTED_SOLUTIONS = 100 };

static const struct {
    const algorithm *members;
    size_t count;
} groups[] = {
    {autolykos2_algorithms, COUNT_OF(autolykos2_algorithms)},
    {ethash_algorithms, COUNT_OF(ethash_algorithms)},
    {kawpow_algorithms, COUNT_OF(kawpow_algorithms)},
    {octopus_algorithms, COUNT_OF(octopus_algorithms)},
};

typedef struct {
    const char *algorithm, *devices, *plan, *cache_dir, *log_level, *header, *first, *target;
    uint64_t height, count, block_step, launch_ms, memory_mib, buffer_mib;
    double seconds, block_seconds;
    bool profile, abort;
} settings;

typedef struct {
    const algorithm *alg;
    solver *s;
    lease work; /* its id is its height */
    solution solutions[MAX_SOLUTIONS];
    size_t solution_count;
    error err;
} mining;

static void keep(void *context, const solution *result) {
    mining *m = context;
    if (m->solution_count < MAX_SOLUTIONS)
        m->solutions[m->solution_count++] = *result;
}

static bool step(mining *m) {
    return solver_step(m->s, &(solution_sink){keep, m}, &m->err);
}

/* Each block has a header hash of its own. */
static header header_at(const mining *m, uint64_t height) {
    header hdr = m->work.header;
    store_le32(hdr.bytes, load_le32(hdr.bytes) ^ hdr.height ^ (uint32_t)height);
    hdr.height = (uint32_t)height;
    return hdr;
}

static bool verify_solutions(mining *m, bool print) {
    void *scratch = must_alloc(m->alg->scratch_size, 1);
    size_t right = 0;
    for (const solution *own = m->solutions; own < m->solutions + m->solution_count; own++) {
        const header hdr = header_at(m, own->lease);
        checked out = {0};
        right += solver_verify(m->s, &hdr, own, scratch, &out) == VERIFY_OK &&
                 u256_compare(&out.score, &m->work.target) <= 0;
        char text[U256_TEXT_SIZE];
        if (print)
            printf("nonce %016" PRIx64 " hash %s\n", own->nonce, u256_format(&out.score, text));
    }
    free(scratch);
    return right == m->solution_count || FAIL(&m->err, "%zu of %zu solutions are wrong",
                                              m->solution_count - right, m->solution_count);
}

static bool solve(mining *m, const settings *given) {
    size_t size;
    uint8_t first[8];
    if (!given->first || !given->target)
        return FAIL(&m->err, "--header needs --first and --target");
    if (!hex_decode(given->header, m->work.header.bytes, HEADER_HASH_SIZE, &size, &m->err) ||
        size != HEADER_HASH_SIZE || !hex_decode(given->first, first, 8, &size, &m->err) ||
        size != 8 || !u256_parse(given->target, &m->work.target, &m->err))
        return FAIL(&m->err, "--header, --first and --target take 64, 16 and 64 hex digits");
    m->work.first = load_be64(first);
    m->work.last = m->work.first + MIN(MAX(given->count, 1) - 1, UINT64_MAX - m->work.first);
    solver_add(m->s, &m->work);
    while (!solver_get_progress(m->s).idle) {
        if (!step(m))
            return false;
    }
    return verify_solutions(m, true);
}

static double seconds_of(duration time) {
    return (double)time / SECOND;
}

/* Mines until the plan is chosen, and then for a moment to give the rate. */
static bool warm_up(mining *m, double *rate) {
    solver_add(m->s, &m->work);
    solver_progress before, now;
    do {
        if (!step(m))
            return false;
        before = now = solver_get_progress(m->s);
    } while (now.finished == 0 || now.tuning);
    for (; now.finished_at < before.finished_at + SECOND / 2; now = solver_get_progress(m->s)) {
        if (!step(m))
            return false;
    }
    *rate =
        (double)(now.finished - before.finished) / seconds_of(now.finished_at - before.finished_at);
    return true;
}

/* Unless aborted, the batches in flight end as they would for a pool that still takes the old job.
 */
static void begin_block(mining *m, uint64_t height, bool abort_now) {
    solver_cancel(m->s, m->work.id, abort_now);
    m->work.header = header_at(m, height);
    m->work.id = height;
    m->work.first += UINT64_C(1) << 48;
    solver_add(m->s, &m->work);
}

static void add_timings(json_t *report, const solver *s) {
    kernel_timing timings[4];
    for (size_t i = solver_get_timings(s, timings, COUNT_OF(timings)); i-- > 0;)
        json_object_set_new(report, timings[i].name,
                            json_pack("{sIsfsf}", "launches", (json_int_t)timings[i].count,
                                      "mean_ms", timings[i].mean_ms, "greatest_ms",
                                      timings[i].greatest_ms));
}

/* The GPU goes on with the warm-up's batches meanwhile, so the span begins with it busy. */
static bool measure(mining *m, const settings *given, json_t *report) {
    const solver_progress before = solver_get_progress(m->s);
    const duration cpu_before = clock_cpu_time();
    const unix_time began_at = clock_unix_time();
    solver_progress now = before;
    duration preparing = 0, longest_gap = 0;
    double elapsed = 0;
    for (uint64_t blocks = 1; elapsed < given->seconds;) {
        if (given->block_seconds > 0 && elapsed >= (double)blocks * given->block_seconds &&
            blocks++)
            begin_block(m, m->work.id + given->block_step, given->abort);
        const instant stepped_at = clock_now(), finished_at = now.finished_at;
        if (!step(m))
            return false;
        now = solver_get_progress(m->s);
        preparing += now.preparing ? clock_now() - stepped_at : 0;
        longest_gap = MAX(longest_gap, now.finished_at - finished_at);
        elapsed = seconds_of(now.finished_at - before.finished_at);
    }
    const double hashes = (double)(now.finished - before.finished);
    json_object_update_new(
        report,
        json_pack("{ss sf sf sf sf sf sI sI sI sf sI sI}", "plan", now.plan, "rate",
                  hashes / elapsed, "searching_rate", hashes / (elapsed - seconds_of(preparing)),
                  "preparing_seconds", seconds_of(preparing), "longest_gap_seconds",
                  seconds_of(longest_gap), "cpu_share",
                  seconds_of(clock_cpu_time() - cpu_before) / elapsed, "memory_bytes",
                  (json_int_t)now.memory_bytes, "last_height", (json_int_t)m->work.id, "solutions",
                  (json_int_t)m->solution_count, "expected_solutions",
                  hashes * (double)load_be64(m->work.target.bytes) / 0x1p64, "began_at",
                  (json_int_t)began_at, "ended_at", (json_int_t)clock_unix_time()));
    add_timings(report, m->s);
    return true;
}

/* Seconds spent on the first dataset once its light cache was there. */
static bool time_rebuild(mining *m, double *seconds) {
    const instant began = clock_now();
    solver_rebuild(m->s);
    const bool sound = solver_self_test(m->s, &m->err);
    *seconds = seconds_of(clock_now() - began);
    return sound;
}

static bool bench(mining *m, const settings *given) {
    const instant began = clock_now();
    double setup = 0, rebuild = 0, rate = 0;
    if (!solver_self_test(m->s, &m->err))
        return false;
    setup = seconds_of(clock_now() - began);
    m->work.last = UINT64_MAX;
    if (!time_rebuild(m, &rebuild) || !warm_up(m, &rate))
        return false;
    const double chance = MIN(EXPECTED_SOLUTIONS / (rate * given->seconds), 0.5);
    store_be64(m->work.target.bytes, (uint64_t)(chance * 0x1p64));
    begin_block(m, m->work.id, false);
    json_t *report =
        json_pack("{ss sI sf sf}", "algorithm", m->alg->name, "height", (json_int_t)m->work.id,
                  "setup_seconds", setup, "rebuild_seconds", rebuild);
    const bool done = measure(m, given, report) && verify_solutions(m, false);
    json_dumpf(report, stdout, JSON_REAL_PRECISION(5));
    putchar('\n');
    json_decref(report);
    return done;
}

static bool open_solver(mining *m, const settings *given) {
    for (size_t g = 0; g < COUNT_OF(groups); g++) {
        for (size_t i = 0; i < groups[g].count; i++) {
            if (strcmp(groups[g].members[i].name, given->algorithm) == 0)
                m->alg = &groups[g].members[i];
        }
    }
    if (!m->alg)
        return FAIL(&m->err, "\"%s\" is no algorithm with a dataset", given->algorithm);
    const uint64_t height =
        given->height == UINT64_MAX ? m->alg->dataset->typical_height : given->height;
    epoch e;
    device_table found;
    if (!epoch_of_height(m->alg, height, &e, &m->err) ||
        !log_configure(given->log_level, NULL, &m->err) ||
        !device_discover(given->devices, &found, &m->err))
        return false;
    if (given->buffer_mib > 0) {
        found.items[0].largest_buffer = given->buffer_mib * MIB;
        strcpy(found.items[0].vendor, "other"); /* NOLINT(*.strcpy): it fits */
    }
    m->alg->lay_out(NULL, (const uint8_t[HEADER_HASH_SIZE]){"a benchmark"}, HEADER_HASH_SIZE,
                    &m->work.header, &m->err);
    m->work.id = m->work.header.height = (uint32_t)height;
    const solver_options options = {.memory_cap = given->memory_mib * MIB,
                                    .cache_dir = given->cache_dir,
                                    .plan = given->plan,
                                    .profile = given->profile,
                                    .launch_time = (duration)given->launch_ms * MILLISECOND,
                                    .height = (uint32_t)height};
    m->s = solver_open(m->alg, &found.items[0], &options, &m->err);
    return m->s != NULL;
}

int main(int argc, char **argv) {
    settings given = {
        .devices = "gpu", .height = UINT64_MAX, .count = 1, .block_step = 1, .seconds = 10};
    const option options[] = {
        {"algorithm", "NAME", "what to mine", .required = true, .text = &given.algorithm},
        {"height", "N", "by default the chain's of today", .integer = &given.height},
        {"seconds", "S", "how long to measure", .decimal = &given.seconds},
        {"block-seconds", "S", "begin a new block so often", .decimal = &given.block_seconds},
        {"block-step", "N", "and raise the height by so much", .integer = &given.block_step},
        {"abort", NULL, "and count nothing that ends after its block", .flag = &given.abort},
        {"header", "HEX", "search this header hash, and print solutions", .text = &given.header},
        {"first", "HEX", "from this nonce, in 16 digits", .text = &given.first},
        {"count", "N", "so many nonces", .integer = &given.count},
        {"target", "HEX", "for hashes of at most this", .text = &given.target},
        {"devices", "WHICH", "the first of these is used", .text = &given.devices},
        {"plan", "NAME", "by default the GPU times them all", .text = &given.plan},
        {"launch-ms", "N", "the time of one launch", .integer = &given.launch_ms},
        {"memory-mib", "N", "cap the device's memory", .integer = &given.memory_mib},
        {"buffer-mib", "N", "act as another maker's GPU with this cap on one buffer",
         .integer = &given.buffer_mib},
        {"cache-dir", "DIR", "for kernels and light caches", .text = &given.cache_dir},
        {"profile", NULL, "time each launch, with no overlap", .flag = &given.profile},
        {"log-level", "LEVEL", "debug shows each plan's rate", .text = &given.log_level},
    };
    const command cmd = {.name = "bench_dataset",
                         .help = "Measures or solves an algorithm that has a dataset.",
                         .options = options,
                         .option_count = COUNT_OF(options)};
    int status = EXIT_FAILED;
    if (sodium_init() < 0 || !options_parse(&cmd, argc, argv, NULL, &status))
        return status;
    mining *m = must_alloc(1, sizeof *m);
    const bool done =
        open_solver(m, &given) && (given.header ? solve(m, &given) : bench(m, &given));
    if (!done)
        fprintf(stderr, "bench_dataset: %s\n", m->err.text);
    solver_close(&m->s);
    free(m);
    return done ? EXIT_DONE : EXIT_FAILED;
}
