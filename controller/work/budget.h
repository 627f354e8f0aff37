/* Shares out the verifier threads' time among the GPUs that mine a slow algorithm, by setting their
 * targets. It counts in seconds of one thread, as measured on this machine. */
#pragma once

#include "common/clock.h"
#include "pow/algorithm.h"

/* The parts of the threads' time that finds may take. The rest absorbs bursts. */
#define BUDGET_FOR_POOLS 0.6
#define BUDGET_FOR_PROOF 0.2

typedef struct {
    size_t threads;
    double cost;    /* of verifying one find, on average */
    size_t waiting; /* finds that are queued or being verified */
    size_t gpus;
    double shares_per_second; /* of them all, at their pools' own targets */
} budget;

/* What one GPU adds to those sums. Starts zeroed. */
typedef struct {
    budget *home; /* NULL while it adds nothing */
    double shares_per_second;
} budget_part;

budget budget_make(size_t threads);

/* Replaces what the GPU adds, with nothing unless the algorithm is slow. */
void budget_enter(budget *b, budget_part *part, const algorithm *alg, double rate,
                  const u256 *pool_target);
void budget_leave(budget_part *part);

/* For each find of a slow algorithm. */
void budget_queued(budget *b);
void budget_verified(budget *b, duration took);

/* As sizing_lease_target(), and harder where the threads could not keep up with that. */
u256 budget_target(const budget *b, const algorithm *alg, double rate, duration find_interval,
                   const u256 *pool_target);
