/* Which pool a GPU works for. */
#pragma once

#include "controller/upstream/pools.h"

enum { MOST_ALGORITHMS = 128 };

/* By algorithm_index(). Starts zeroed. */
typedef struct {
    uint64_t words[MOST_ALGORITHMS / 64];
} algorithm_set;

void algorithm_set_add(algorithm_set *set, size_t index);

/* The best pool that has work which the GPU can run, or NULL. A recovering pool keeps the GPUs that
 * it has, but gains one only when no steady pool will do. `current` is a pool's name, or NULL. */
pool *route_choose(pool_set *pools, const algorithm_set *able, const char *current);

/* Why route_choose() gave NULL. */
const char *route_obstacle(const pool_set *pools, const algorithm_set *able);
