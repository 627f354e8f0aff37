/* The kernels as the host knows them, and one launch of one. */
#pragma once

#include <stdbool.h>

#include "kernels/cuckoo/step.h"

typedef enum {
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
    KERNEL_COUNT,
} kernel_id;

typedef struct {
    kernel_id kernel;
    uint32_t groups[3];
    step_parameters step;
    double cost;
} launch;

const char *launch_kernel_name(kernel_id kernel);

/* Microseconds on an H100 for a launch that takes in that many records. Other cards are slower by
 * about the same factor in every kernel, so this ranks plans for them too. */
double launch_cost(kernel_id kernel, double records);
