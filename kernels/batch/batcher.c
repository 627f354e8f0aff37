#include "kernels/batch/batcher.h"

#include <stdlib.h>
#include <string.h>

#include "common/log.h"
#include "common/memory.h"
#include "kernels/opencl/paging.h"
#include "kernels/opencl/program.h"
#include "kernels/self_test.h"
#include "pow/words.h"

enum { INPUT_ARGUMENT, STEP_ARGUMENT, REPORT_ARGUMENT, FIRST_BUFFER_ARGUMENT };

/* Until it is measured, a device is taken to be this much slower than the costs say. */
static const double FIRST_GUESS = 4;

/* The host wakes four times in a slice, and a new block waits for up to two slices. */
static const duration DEFAULT_SLICE_TIME = 20 * MILLISECOND;

_Static_assert(sizeof(((batch_input *)0)->words) >= HEADER_CAPACITY, "any header fits");

static size_t report_size(const batcher *b) {
    return sizeof(batch_report) + (size_t)b->max_hashes * sizeof(batch_hash);
}

static uint64_t memory_of(const batcher *b) {
    uint64_t bytes = report_size(b);
    for (size_t i = 0; i < b->method->buffer_count; i++)
        bytes += b->buffer_sizes[i];
    return bytes;
}

static bool make_kernel(batcher *b, size_t number, opencl_fault *fault) {
    const char *name = b->method->kernels[number];
    cl_int status;
    cl_kernel kernel = b->kernels[number] = clCreateKernel(b->program, name, &status);
    if (status == CL_SUCCESS)
        status = clSetKernelArg(kernel, REPORT_ARGUMENT, sizeof(cl_mem), &b->report);
    for (cl_uint i = 0; i < b->method->buffer_count && status == CL_SUCCESS; i++) {
        /* Not every driver takes a null buffer. */
        const cl_mem *buffer = b->buffers[i] ? &b->buffers[i] : &b->report;
        status = clSetKernelArg(kernel, FIRST_BUFFER_ARGUMENT + i, sizeof(cl_mem), buffer);
    }
    return opencl_check(status, name, fault);
}

static void release_kernels(batcher *b) {
    for (size_t i = 0; i < BATCH_MAX_KERNELS; i++) {
        if (b->kernels[i])
            clReleaseKernel(b->kernels[i]);
        b->kernels[i] = NULL;
    }
}

static void release_program(batcher *b) {
    release_kernels(b);
    if (b->program)
        clReleaseProgram(b->program);
    b->program = NULL;
    free(b->definitions);
}

/* What the batcher is being opened with. */
typedef struct {
    batcher *b;
    const opencl_context *c;
    const solver_options *options;
} opening;

/* Builds the program for the chosen settings, unless it is there. */
static bool build(const opening *o, opencl_fault *fault) {
    batcher *b = o->b;
    char *definitions = b->method->definitions(b);
    if (b->program && strcmp(definitions, b->definitions) == 0) {
        free(definitions);
        return true;
    }
    release_program(b);
    b->definitions = definitions;
    b->program = program_build(o->c, b->method->source, definitions, o->options->cache_dir, fault);
    return b->program != NULL;
}

static bool make_kernels(batcher *b, opencl_fault *fault) {
    release_kernels(b);
    for (size_t i = 0; i < BATCH_MAX_KERNELS && b->method->kernels[i]; i++) {
        if (!make_kernel(b, i, fault))
            return false;
    }
    return true;
}

static bool set_up(const opening *o, bool can_shrink, opencl_fault *fault) {
    batcher *b = o->b;
    const opencl_context *c = o->c;
    b->launches = stream_open(c, o->options->profile, FIRST_GUESS, fault);
    if (!b->launches)
        return false;
    b->reports = stream_pin(b->launches, MAX_IN_FLIGHT * report_size(b), fault);
    b->report = b->reports ? context_allocate(c, report_size(b), NULL, fault) : NULL;
    if (!b->report)
        return false;
    for (size_t i = 0; i < b->method->buffer_count; i++) {
        if (b->buffer_sizes[i] == 0)
            continue;
        b->buffers[i] = context_allocate(c, b->buffer_sizes[i], NULL, fault);
        if (!b->buffers[i])
            return false;
    }
    return paging_check(c, b->buffers, b->method->buffer_count, can_shrink, fault) &&
           make_kernels(b, fault) && b->method->try_out(b, fault);
}

static void tear_down(batcher *b) {
    stream_close(&b->launches);
    release_kernels(b);
    context_free(&b->report);
    for (size_t i = 0; i < BATCH_MAX_BUFFERS; i++) {
        context_free(&b->buffers[i]);
        b->buffer_sizes[i] = 0;
    }
}

static bool take_memory(const opening *o, uint64_t bytes, opencl_fault *fault) {
    batcher *b = o->b;
    const uint64_t min = b->method->least_bytes();
    for (;;) {
        b->method->size_up(b, bytes);
        if (set_up(o, bytes > min, fault))
            return true;
        if (!context_back_off(o->c, memory_of(b), min, &bytes, fault))
            return false;
        tear_down(b);
    }
}

void batcher_close(void *state) {
    batcher *b = state;
    tear_down(b);
    release_program(b);
    free(b->list);
    free(b);
}

uint32_t batcher_setting(const batcher *b, size_t setting, uint32_t fallback) {
    return b->chosen.of[setting] ? b->chosen.of[setting] : fallback;
}

static bool choose(const opening *o, const tuner_choice *choice, opencl_fault *fault) {
    o->b->chosen = *choice;
    return build(o, fault) && make_kernels(o->b, fault);
}

static double rate_of(void *context, const tuner_choice *trial) {
    const opening *o = context;
    error err;
    opencl_fault fault = {.err = &err};
    double rate = 0;
    if (choose(o, trial, &fault) && o->b->method->time_trial(o->b, &rate, &fault))
        return rate;
    log_warning("%s: skipped a plan: %s", o->b->dev->id, err.text);
    return TUNER_FAILED;
}

static bool start(opening *o, tuner *t, uint64_t budget, opencl_fault *fault) {
    batcher *b = o->b;
    if (!tuner_open(t, b->method->settings, b->alg, b->dev, o->options, fault))
        return false;
    b->chosen = t->given;
    if (!build(o, fault) || !take_memory(o, budget - context_driver_share(b->dev), fault))
        return false;
    tuner_start(t, b->method->source, memory_of(b));
    tuner_finish(t, rate_of, o);
    return choose(o, &t->best, fault) && b->method->settle(b, fault);
}

void *batcher_open(const batch_method *method, const algorithm *alg, const opencl_context *c,
                   uint64_t budget, const solver_options *options, solver_progress *progress,
                   opencl_fault *fault) {
    batcher *b = must_alloc(1, method->size);
    *b = (batcher){.method = method,
                   .alg = alg,
                   .dev = &c->dev,
                   .exhaustive = options->exhaustive,
                   .input = {.size = 64, .nonce_width = 4, .nonce_places = {0, 1, 2, 3}}};
    flight_begin(&b->batches, progress);
    b->slice_time = options->launch_time > 0 ? options->launch_time : DEFAULT_SLICE_TIME;
    tuner t;
    const bool started = start(&(opening){b, c, options}, &t, budget, fault);
    tuner_close(&t);
    if (!started) {
        batcher_close(b);
        return NULL;
    }
    stream_forget(b->launches, FIRST_GUESS);
    progress->plan = b->plan;
    progress->memory_bytes = memory_of(b);
    return b;
}

stream *batcher_stream(void *state) {
    return ((batcher *)state)->launches;
}

/* Every hash meets the target, and the self-test compares their digests with the verifier's. The
 * last nonce passes even the lowest limit of AstroBWT's filter. */
lease batcher_known_answer(const algorithm *alg) {
    const uint8_t bytes[HEADER_CAPACITY] = "Rookery self-test";
    lease known = {.first = 5, .last = 8, .target = u256_max()};
    error unreachable;
    alg->lay_out(NULL, bytes, alg->header_size, &known.header, &unreachable);
    return known;
}

void batcher_add(batcher *b, const batch_launch *launch) {
    if (b->listed == b->list_room) {
        b->list_room = 2 * b->list_room + 1;
        b->list = must_resize(b->list, b->list_room, sizeof *b->list);
    }
    b->list[b->listed++] = *launch;
}

static bool queue_launch(batcher *b, const batch_launch *own, bool ends_slice,
                         opencl_fault *fault) {
    const kernel_launch launch = {b->kernels[own->kernel],
                                  b->method->kernels[own->kernel],
                                  own->threads,
                                  {own->groups[0], MAX(own->groups[1], 1), 1},
                                  own->cost};
    cl_int status = clSetKernelArg(launch.kernel, INPUT_ARGUMENT, sizeof b->input, &b->input);
    if (status == CL_SUCCESS)
        status = clSetKernelArg(launch.kernel, STEP_ARGUMENT, sizeof own->step, own->step);
    return opencl_check(status, launch.name, fault) &&
           stream_launch(b->launches, &launch, ends_slice, fault);
}

bool batcher_time(batcher *b, const batch_launch *launch, duration *took, opencl_fault *fault) {
    batch_launch short_rests = *launch;
    short_rests.cost = 1;
    stream_forget(b->launches, 1);
    const instant began = clock_now();
    bool ran = queue_launch(b, &short_rests, true, fault) && stream_drain(b->launches, fault);
    *took = clock_now() - began;
    return ran;
}

static batch_input input_of(const lease *work) {
    batch_input input = {.size = work->header.size,
                         .first_low = (uint32_t)work->first,
                         .first_high = (uint32_t)(work->first >> 32)};
    memcpy(input.words, work->header.bytes, work->header.size);
    for (size_t i = 0; i < COUNT_OF(work->header.nonce); i++) {
        const field *part = &work->header.nonce[i];
        for (unsigned byte = 0; byte < part->width; byte++)
            input.nonce_places[input.nonce_width++] =
                part->offset + (part->big_endian ? part->width - 1 - byte : byte);
    }
    return input;
}

/* A lease is cut into equal batches, since a small last one would take nearly as long. */
static size_t begin_batch(batcher *b, backlog *waiting) {
    if (waiting->count == 0)
        return NO_SLOT;
    const uint64_t span = waiting->leases[0].last - waiting->leases[0].first;
    const uint64_t further = span / b->max_nonces;
    const uint64_t nonces = further < UINT32_MAX ? span / (further + 1) + 1 : b->max_nonces;
    const size_t slot = flight_take(&b->batches, waiting, nonces);
    if (slot != NO_SLOT) {
        b->input = input_of(&b->batches.ring[slot].work);
        b->listed = b->next = 0;
        b->method->list(b, (uint32_t)nonces);
    }
    return slot;
}

/* The stream ends a slice at its own short time, so launches count against the rest of ours first.
 * A slice is full at about three quarters, since its last launch overshoots. */
static bool fills_slice(const batcher *b, const batch_launch *launch) {
    const double longer = stream_cost_within(b->launches, b->slice_time * 11 / 20);
    return stream_fills_slice(b->launches, launch->cost - longer);
}

static bool queue_slice(batcher *b, size_t slot, opencl_fault *fault) {
    batch *own = &b->batches.ring[slot];
    own->slices++;
    for (bool full = false; !full;) {
        const batch_launch *launch = &b->list[b->next++];
        own->queued = b->next == b->listed;
        full = own->queued || fills_slice(b, launch);
        if (!queue_launch(b, launch, full && !own->queued, fault))
            return false;
    }
    return !own->queued || stream_read(b->launches, b->report, report_size(b),
                                       b->reports + slot * report_size(b), fault);
}

static bool deliver(batcher *b, size_t slot, const solution_sink *sink, opencl_fault *fault) {
    const lease *work = &b->batches.ring[slot].work;
    const batch_report *report = (const batch_report *)(b->reports + slot * report_size(b));
    const batch_hash *hashes = (const batch_hash *)(report + 1);
    const uint32_t count = MIN(report->count, b->max_hashes);
    for (uint32_t i = 0; i < count; i++) {
        if (hashes[i].number > work->last - work->first)
            return FAIL(fault->err, "the GPU reported a nonce that it was not given");
        const u256 score = u256_from_little_endian((const uint8_t *)hashes[i].digest);
        if (u256_compare(&score, &work->target) > 0)
            continue;
        solution result = {
            .lease = work->id, .nonce = work->first + hashes[i].number, .has_digest = true};
        memcpy(result.digest, hashes[i].digest, sizeof result.digest);
        result.score_top = load_le64(result.digest + 24);
        sink->found(sink->context, &result);
    }
    b->batches.progress->overflows += report->overflows;
    flight_finish_part_of_oldest(&b->batches, count);
    return true;
}

bool batcher_advance(void *state, backlog *waiting, const solution_sink *sink,
                     opencl_fault *fault) {
    batcher *b = state;
    for (size_t slot = 0; slot != NO_SLOT;) {
        if (!flight_collect(&b->batches, b->launches, &slot, fault) ||
            (slot != NO_SLOT && !deliver(b, slot, sink, fault)))
            return false;
    }
    while (stream_is_hungry(b->launches)) {
        const size_t begun = flight_unqueued(&b->batches);
        const size_t slot = begun != NO_SLOT ? begun : begin_batch(b, waiting);
        if (slot == NO_SLOT)
            return true;
        if (!queue_slice(b, slot, fault))
            return false;
    }
    return true;
}

void batcher_abort(void *state, uint64_t lease_id) {
    flight_abort(&((batcher *)state)->batches, lease_id);
}

bool batcher_check_hashes(batcher *b, const solver_family *family, opencl_fault *fault) {
    self_test check = self_test_begin(family, b, b->alg);
    const solver_progress before = *b->batches.progress;
    backlog waiting = {0};
    backlog_add(&waiting, &check.known);
    bool ran;
    while (
        (ran = batcher_advance(b, &waiting, &(solution_sink){self_test_examine, &check}, fault)) &&
        b->batches.count > 0)
        stream_rest(b->launches);
    const char *failure = self_test_end(&check);
    *b->batches.progress = before;
    return ran && (!failure || FAIL(fault->err, "its hashes are wrong"));
}
