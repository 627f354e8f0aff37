/* The kernels as the host knows them, and one launch of one. */
#pragma once

#include <stdbool.h>

#include "kernels/cuckoo/step.h"

typedef enum {
    CLEAR_SEEDS,
    BEGIN_GRAPH,
    SEED_PAIRS,
    SEED_INDICES,
    SEED_LIVING,
    SPLIT_EXACT,
    SPLIT_FOLDED,
    SPLIT_INDICES,
    SPLIT_LOSERS,
    TRIM_EXACT,
    TRIM_FOLDED,
    TRIM_TO_PAIRS,
    TRIM_TO_INDICES,
    TRIM_TO_LOSERS,
    BURY,
    CLEAR_SLOTS,
    CHAIN_EDGES,
    CLOSE_RINGS,
    WALK,
    RECOVER,
    SPLIT_EXACT_AND_SEED,
    SPLIT_FOLDED_AND_SEED,
    TRIM_EXACT_AND_SEED,
    TRIM_FOLDED_AND_SEED,
    KERNEL_COUNT,
} kernel_id;

/* The kernel, groups and cost leave out step.seeders, which run only if the next graph is known. */
typedef struct {
    kernel_id kernel;
    uint32_t groups[3];
    step_parameters step;
    double cost;
} launch;

const char *launch_kernel_name(kernel_id kernel);

/* Microseconds on an H100 for a launch that takes in that many records. Other GPUs are slower by
 * about the same factor in every kernel, so this ranks plans for them too. */
double launch_cost(kernel_id kernel, double records);

/* How many of the next graph's edges a launch can seed. Both are 0 if its kernel has no twin. */
typedef struct {
    double cheap, max;
} seed_room;

seed_room launch_room_for_seeds(const launch *l);

/* The launch as it runs, with its seeders or without. */
launch launch_resolve(launch l, bool with_seeders);
