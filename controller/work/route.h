/* Which pool a GPU works for. */
#pragma once

#include "controller/upstream/pools.h"

enum { MOST_ALGORITHMS = 128 };

/* What a GPU can and may mine. Starts zeroed. */
typedef struct {
    uint64_t
        algorithms[MOST_ALGORITHMS / 64]; /* a bit for each algorithm_index() that it can run */
    uint64_t unmatched;                   /* a bit for each pool that does not want it */
} fitness;

void fitness_add(fitness *able, size_t algorithm_index);

/* Call it again whenever the pools or the traits change. */
void fitness_match(fitness *able, const pool_set *pools, const gpu_traits *traits);

/* The best pool that has work for the GPU, or NULL. A recovering pool keeps the GPUs that it has,
 * but gains one only when no steady pool will do. `current` is a pool's name, or NULL. */
pool *route_choose(pool_set *pools, const fitness *able, const char *current);

/* Why route_choose() gave NULL. */
const char *route_obstacle(const pool_set *pools, const fitness *able);
