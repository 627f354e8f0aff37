#include "kernels/solver.h"

#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "common/number.h"
#include "kernels/dataset/table.h"
#include "kernels/self_test.h"

static const solver_family *const families[] = {
    &cuckoo_family,     &decred_family, &tribus_family, &cryptonight_family, &astrobwt_family,
    &autolykos2_family, &ethash_family, &kawpow_family, &octopus_family,
};

static const duration STEP_TIME = 5 * MILLISECOND;

struct solver {
    const algorithm *alg;
    const solver_family *family;
    opencl_context c;
    void *state;
    backlog waiting;
    solver_progress progress;
    uint32_t first_height;
    step_observer test_observer;
    solver_refusal failure;
};

/* NULL for an algorithm that ASICs mine. */
static const solver_family *family_of(const algorithm *alg) {
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        if (strcmp(families[i]->name, alg->family) == 0)
            return families[i];
    }
    return NULL;
}

uint64_t solver_min_memory(const algorithm *alg, const device *dev) {
    return family_of(alg) ? family_of(alg)->least_memory(alg, dev) : 0;
}

uint64_t solver_min_memory_at(const algorithm *alg, const device *dev, uint64_t height) {
    epoch e;
    error ignored;
    if (!alg->dataset)
        return solver_min_memory(alg, dev);
    return epoch_of_height(alg, height, &e, &ignored) ? table_min_memory(&e, dev) : UINT64_MAX;
}

uint64_t solver_outgrown_at(const algorithm *alg, const device *dev, uint64_t memory_cap,
                            uint32_t height) {
    const uint64_t allowance = context_allowance(dev, memory_cap);
    if (solver_min_memory_at(alg, dev, height) > allowance)
        return height;
    return alg->dataset
               ? epoch_outgrown_at(alg, allowance - table_min_memory(&(epoch){0}, dev), height)
               : UINT64_MAX;
}

bool solver_suits(const algorithm *alg, const device *dev, error *err) {
    const solver_family *family = family_of(alg);
    if (!family)
        return FAIL(err, "%s is mined by ASICs, which join at the controller's Stratum port",
                    alg->name);
    return !family->suits || family->suits(alg, dev, err) ||
           FAIL(err, "%s needs %s", alg->name, err->text);
}

/* A driver that knows what is free may also page to the host's memory, rather than refuse. The
 * reading is a hint: the smallest plan is always tried. */
static bool choose_budget(const algorithm *alg, const device *dev, const solver_options *options,
                          uint64_t *budget, error *err) {
    epoch e;
    if (alg->dataset && !epoch_of_height(alg, options->height, &e, err))
        return false;
    uint64_t min = solver_min_memory_at(alg, dev, options->height);
    *budget = context_allowance(dev, options->memory_cap);
    char sizes[2][NUMBER_TEXT_SIZE];
    if (*budget < min)
        return FAIL(err, "%s needs %s and %s %s", alg->name, number_format_bytes(min, sizes[0]),
                    *budget < dev->memory_bytes ? "the cap is" : "the GPU has",
                    number_format_bytes(*budget, sizes[1]));
    if (dev->free_bytes > 0)
        *budget = MIN(*budget, MAX(dev->free_bytes, min));
    return true;
}

static bool start(solver *s, const device *dev, const solver_options *options,
                  opencl_fault *fault) {
    uint64_t budget = 0;
    if (!choose_budget(s->alg, dev, options, &budget, fault->err) ||
        !solver_suits(s->alg, dev, fault->err))
        return false;
    fault->unknown_plan = options->plan && !s->family->has_plans;
    if (fault->unknown_plan)
        return FAIL(fault->err, "there is no plan \"%s\"; %s has none", options->plan,
                    s->alg->name);
    if (context_open(&s->c, dev, fault))
        s->state = s->family->open(s->alg, &s->c, budget, options, &s->progress, fault);
    return s->state != NULL;
}

static solver_refusal refusal_of(const opencl_fault *fault) {
    return fault->too_full       ? SOLVER_TOO_FULL
           : fault->unknown_plan ? SOLVER_UNKNOWN_PLAN
                                 : SOLVER_FAULTY;
}

solver *solver_open(const algorithm *alg, const device *dev, const solver_options *options,
                    error *err) {
    solver *s = must_alloc(1, sizeof *s);
    s->alg = alg;
    s->family = family_of(alg);
    s->progress.idle = true;
    s->progress.height = s->first_height = options->height;
    s->test_observer = options->test_observer;
    opencl_fault fault = {.err = err};
    if (start(s, dev, options, &fault))
        return s;
    if (options->refusal)
        *options->refusal = refusal_of(&fault);
    solver_close(&s);
    return NULL;
}

verify_result solver_verify(const solver *s, const header *hdr, const solution *result,
                            void *scratch, checked *out) {
    return family_verify(s->family, s->state, s->alg, hdr, result, scratch, out);
}

bool solver_self_test(solver *s, error *err) {
    const solver_progress before = s->progress;
    self_test exam = self_test_begin(s->family, s->state, s->alg);
    exam.known.header.height = s->first_height;
    const solution_sink sink = {self_test_examine, &exam};
    const step_observer observer = s->test_observer;
    bool ran = solver_add(s, &exam.known);
    while (ran && !solver_get_progress(s).idle)
        ran = solver_step(s, &sink, err) &&
              (!observer.stepped || observer.stepped(observer.context, err));
    const char *failure = self_test_end(&exam);
    s->progress = before;
    stream_clear_timings(s->family->stream_of(s->state));
    if (ran && failure)
        return FAIL(err, "the self-test of %s %s (plan: %s); check the GPU's clocks and its driver",
                    s->alg->name, failure, s->progress.plan);
    return ran;
}

bool solver_add(solver *s, const lease *work) {
    return backlog_add(&s->waiting, work);
}

void solver_cancel(solver *s, uint64_t lease_id, bool abort_now) {
    backlog_remove(&s->waiting, lease_id);
    if (abort_now)
        s->family->abort(s->state, lease_id);
}

bool solver_step(solver *s, const solution_sink *sink, error *err) {
    opencl_fault fault = {.err = err};
    const instant deadline = clock_now() + STEP_TIME;
    const size_t open_leases = s->waiting.count;
    while (s->family->advance(s->state, &s->waiting, sink, &fault)) {
        if (s->progress.idle || s->waiting.count < open_leases || clock_now() >= deadline)
            return true;
        if (s->progress.waits_for_host)
            clock_sleep(STEP_TIME);
        else
            stream_rest(s->family->stream_of(s->state));
    }
    /* Without a dataset the memory was all there at the start, so it is the GPU that has failed. */
    s->failure = s->alg->dataset ? refusal_of(&fault) : SOLVER_FAULTY;
    return false;
}

solver_refusal solver_get_failure(const solver *s) {
    return s->failure;
}

void solver_rebuild(solver *s) {
    if (s->family->rebuild)
        s->family->rebuild(s->state);
}

solver_progress solver_get_progress(const solver *s) {
    solver_progress progress = s->progress;
    progress.open_leases = s->waiting.count;
    progress.idle = progress.idle && s->waiting.count == 0;
    return progress;
}

size_t solver_get_timings(const solver *s, kernel_timing *timings, size_t capacity) {
    return stream_get_timings(s->family->stream_of(s->state), timings, capacity);
}

void solver_close(solver **s) {
    if (!*s)
        return;
    if ((*s)->state)
        (*s)->family->close((*s)->state);
    context_close(&(*s)->c);
    free(*s);
    *s = NULL;
}
