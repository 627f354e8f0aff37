/* What a family of algorithms gives solver.c, which keeps the leases and runs the self-test. */
#pragma once

#include "kernels/backlog.h"
#include "kernels/opencl/stream.h"

typedef struct {
    const char *name; /* the algorithms' `family` */
    bool has_plans;   /* whether solver_options.plan means anything to it */

    uint64_t (*least_memory)(const algorithm *alg, const device *dev);

    /* NULL if any device will do. The message follows "ALGORITHM needs". */
    bool (*suits)(const algorithm *alg, const device *dev, error *err);

    /* A short range that holds a solution. */
    lease (*known_answer)(const algorithm *alg);

    /* Returns the family's state, which keeps `progress` up to date but for its open leases.
     * `budget` is at least least_memory(). */
    void *(*open)(const algorithm *alg, const opencl_context *c, uint64_t budget,
                  const solver_options *options, solver_progress *progress, opencl_fault *fault);

    stream *(*stream_of)(void *state);

    /* Delivers what has ended and queues more, without waiting. */
    bool (*advance)(void *state, backlog *waiting, const solution_sink *sink, opencl_fault *fault);

    /* Abandons the lease's batches in flight. */
    void (*abort)(void *state, uint64_t lease_id);

    /* As solver_rebuild() and solver_verify(). NULL where there is no dataset. */
    void (*rebuild)(void *state);
    verify_result (*verify)(void *state, const header *hdr, const solution *result, checked *out);

    void (*close)(void *state);
} solver_family;

static inline verify_result family_verify(const solver_family *family, void *state,
                                          const algorithm *alg, const header *hdr,
                                          const solution *result, void *scratch, checked *out) {
    return family->verify ? family->verify(state, hdr, result, out)
                          : algorithm_verify(alg, hdr, result->nonce, result->proof, scratch, out);
}

extern const solver_family cuckoo_family, decred_family, tribus_family, cryptonight_family,
    astrobwt_family;
extern const solver_family autolykos2_family, ethash_family, kawpow_family, octopus_family;
