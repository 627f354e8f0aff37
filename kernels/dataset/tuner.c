#include "kernels/dataset/tuner.h"

#include <stdio.h>
#include <string.h>

#include "common/log.h"
#include "common/memory.h"
#include "kernels/opencl/program.h"

enum { TIMED_LAUNCHES = 3 };

/* Below this the earlier variant stays, so that noise does not make a rig's GPUs choose apart. */
static const double MIN_GAIN = 1.01;

static bool suits(const dataset_variant *variant, const device *dev, bool is_named) {
    const bool takes_twins = is_named && dev->kind == DEVICE_CPU;
    return variant->threads <= dev->largest_group && variant->local_memory <= dev->local_memory &&
           (takes_twins || variant->nvidia_generation <= program_nvidia_generation(dev));
}

static const dataset_variant *first_suited(const tuner *t, const dataset_variant *from,
                                           const char *name) {
    for (; from < t->family->variants + t->family->variant_count; from++) {
        if (suits(from, &t->c->dev, name != NULL) && (!name || strcmp(name, from->name) == 0))
            return from;
    }
    return NULL;
}

static bool refuse_plan(const tuner *t, const char *plan, opencl_fault *fault) {
    const dataset_variant *variant = first_suited(t, t->family->variants, NULL);
    if (!variant)
        return FAIL(fault->err, "the device's work-groups or its local memory are too small");
    fault->unknown_plan = true;
    error_set(fault->err, "there is no plan \"%s\" for this device; it has %s", plan,
              variant->name);
    while ((variant = first_suited(t, variant + 1, NULL)))
        error_set(fault->err, "%s, %s", fault->err->text, variant->name);
    return false;
}

bool tuner_open(tuner *t, const dataset_family *family, const opencl_context *c, const char *plan,
                opencl_fault *fault) {
    *t = (tuner){.family = family, .c = c};
    t->best = first_suited(t, family->variants, plan);
    if (!t->best)
        return refuse_plan(t, plan, fault);
    if (plan || c->dev.kind == DEVICE_CPU || !first_suited(t, t->best + 1, NULL))
        return true;
    t->next = t->best;
    return searcher_open(&t->timed, family, c, true, fault);
}

void tuner_close(tuner *t) {
    searcher_close(&t->timed);
}

static void judge(tuner *t) {
    kernel_timing timings[2];
    const size_t count = stream_get_timings(t->timed.launches, timings, COUNT_OF(timings));
    const double rate = 1e3 * (double)(t->trial.last + 1) / timings[count - 1].least_ms;
    log_debug("%s: the plan %s makes %.2f MH/s", t->c->dev.id, t->next->name, rate / 1e6);
    if (rate > MIN_GAIN * t->best_rate) {
        t->best = t->next;
        t->best_rate = rate;
    }
    stream_clear_timings(t->timed.launches);
}

bool tuner_advance(tuner *t, const search_program *program, const table *dataset,
                   opencl_fault *fault) {
    if (program->failed) {
        log_warning("%s: skipped the plan %s: %s", t->c->dev.id, t->next->name, program->err.text);
        t->next = first_suited(t, t->next + 1, NULL);
        return true;
    }
    const search_request request = {&t->trial, program, dataset, NULL};
    for (size_t slot = 0; !t->running && slot < TIMED_LAUNCHES; slot++) {
        if (!searcher_launch(&t->timed, slot, &request, fault))
            return false;
    }
    for (duration took = 0; took >= 0;) {
        if (!stream_collect(t->timed.launches, &took, fault))
            return false;
    }
    t->running = !stream_is_empty(t->timed.launches);
    if (!t->running) {
        judge(t);
        t->next = first_suited(t, t->next + 1, NULL);
    }
    return true;
}
