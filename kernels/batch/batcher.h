/* The solver of the algorithms that hash thousands of nonces at once, in a batch that outlasts a
 * new block's patience. A family cuts a batch into short launches, so that it can stop after any.
 */
#pragma once

#include "kernels/batch/shapes.h"
#include "kernels/family.h"
#include "kernels/flight.h"
#include "kernels/tuner.h"

enum { BATCH_MAX_KERNELS = 8, BATCH_MAX_BUFFERS = 18, BATCH_STEP_WORDS = 8 };

typedef struct {
    size_t kernel; /* its place among the method's names */
    uint32_t threads, groups[2];
    double cost; /* about its microseconds */
    uint32_t step[BATCH_STEP_WORDS];
} batch_launch;

typedef struct batcher batcher;

/* Every kernel takes a batch_input, a step of BATCH_STEP_WORDS, the report, and then the method's
 * buffers. */
typedef struct {
    const char *source;
    const char *kernels[BATCH_MAX_KERNELS];
    tuner_setting settings[TUNER_MAX_SETTINGS];
    size_t buffer_count;
    size_t size; /* of the family's state, whose first member is the batcher */

    uint64_t (*least_bytes)(void);
    char *(*definitions)(const batcher *b); /* for the caller to free */

    /* Sets buffer_sizes, most_nonces and most_hashes for that much memory. */
    void (*size_up)(batcher *b, uint64_t bytes);

    /* Uses every buffer once, since a driver may look for their memory only then. */
    bool (*try_out)(batcher *b, opencl_fault *fault);

    /* Times what the settings bear on, for the tuner. The rate stays 0 if they are not worth it. */
    bool (*time_trial)(batcher *b, double *rate, opencl_fault *fault);

    /* Once the settings are chosen, sets `plan`, and may lower max_nonces. */
    bool (*settle)(batcher *b, opencl_fault *fault);

    /* Calls batcher_add() for each launch of a batch of that many nonces. */
    void (*list)(batcher *b, uint32_t nonces);
} batch_method;

struct batcher {
    const algorithm *alg;
    const device *dev;
    bool exhaustive;
    duration slice_time;                      /* of the launches that are queued together */
    tuner_choice chosen;                      /* by the plan or the tuner */
    uint64_t buffer_sizes[BATCH_MAX_BUFFERS]; /* 0 for one that is not needed */
    uint32_t max_nonces, max_hashes;          /* of a batch */
    char plan[64];

    /* The rest is not the family's. */
    const batch_method *method;
    cl_program program;
    char *definitions; /* of that */
    cl_kernel kernels[BATCH_MAX_KERNELS];
    cl_mem report, buffers[BATCH_MAX_BUFFERS];
    stream *launches;
    uint8_t *reports; /* pinned; one for each batch in flight */
    flight batches;
    batch_input input; /* this and the list are the newest batch's */
    batch_launch *list;
    size_t list_room, listed, next;
};

void *batcher_open(const batch_method *method, const algorithm *alg, const opencl_context *c,
                   uint64_t budget, const solver_options *options, solver_progress *progress,
                   opencl_fault *fault);

/* The chosen value of that setting, or else `fallback`. */
uint32_t batcher_setting(const batcher *b, size_t setting, uint32_t fallback);

void batcher_add(batcher *b, const batch_launch *launch);

/* Runs one launch with nothing else queued, and waits for it. The input is any header. */
bool batcher_time(batcher *b, const batch_launch *launch, duration *took, opencl_fault *fault);

/* Fails unless the known answer's hashes are the verifier's. Nothing else may be queued. */
bool batcher_check_hashes(batcher *b, const solver_family *family, opencl_fault *fault);

lease batcher_known_answer(const algorithm *alg);
stream *batcher_stream(void *state);
bool batcher_advance(void *state, backlog *waiting, const solution_sink *sink, opencl_fault *fault);
void batcher_abort(void *state, uint64_t lease_id);
void batcher_close(void *state);

/* Defines NAME_family from a batch_method, and the solver_family's `suits`. */
#define BATCH_FAMILY(NAME, method, SUITS)                                                          \
    static uint64_t least_memory(const algorithm *alg, const device *dev) {                        \
        (void)alg;                                                                                 \
        return context_driver_share(dev) + (method).least_bytes();                                 \
    }                                                                                              \
    static void *open_family(const algorithm *alg, const opencl_context *c, uint64_t budget,       \
                             const solver_options *options, solver_progress *progress,             \
                             opencl_fault *fault) {                                                \
        return batcher_open(&(method), alg, c, budget, options, progress, fault);                  \
    }                                                                                              \
    const solver_family NAME##_family = {.name = #NAME,                                            \
                                         .has_plans = true,                                        \
                                         .least_memory = least_memory,                             \
                                         .suits = (SUITS),                                         \
                                         .open = open_family,                                      \
                                         .known_answer = batcher_known_answer,                     \
                                         .stream_of = batcher_stream,                              \
                                         .advance = batcher_advance,                               \
                                         .abort = batcher_abort,                                   \
                                         .close = batcher_close}
