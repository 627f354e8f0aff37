/* Which pool a GPU works for. */
#pragma once

#include "controller/upstream/pools.h"

enum { MAX_ALGORITHMS = 128 };

/* What a GPU can and may mine. It points to no configuration. Zeroed, it is one of the farm's. */
typedef struct {
    uint64_t algorithms[MAX_ALGORITHMS / 64]; /* a bit for each algorithm_index() that it can run */
    uint64_t dataset_room; /* the bytes that it has for a dataset; 0 if that is unknown */
    uint64_t unmatched;    /* a bit for each farm's pool that does not want it */

    size_t first_own, own_count; /* its owner's pools, in the set */
    uint64_t own_unmatched;
    bool shuns_farm; /* it mines nothing for the farm's pools, but for the fee */
    size_t assigned; /* one more than the index of the pool that comes first in its list; or 0 */
    size_t preferred[2]; /* likewise, those that come next, since they pay best */
    double fee_percent;
    worker_name worker;
} eligibility;

void eligibility_add(eligibility *able, size_t algorithm_index);

/* Sets the algorithms that fit. All but the cap are a gpu's; a cap of 0 is none. */
void eligibility_fit(eligibility *able, const uint32_t *needs_mib, uint64_t memory_bytes,
                     uint64_t cap_bytes, uint32_t lacked_mib);

/* Whether a dataset of that size fits, as far as is known. */
bool eligibility_holds(const eligibility *able, uint64_t dataset_bytes);

/* Call it again whenever the pools or the traits change. */
void eligibility_match(eligibility *able, const pool_set *pools, const gpu_traits *traits);

/* Puts the pool of that name first, among the farm's or among its owner's; with NULL, none. */
void eligibility_assign(eligibility *able, const pool_set *pools, const char *name);

/* A list of pools that a GPU chooses from: its owner's, or the farm's. */
typedef struct {
    pool *first;
    uint64_t usable; /* a bit for each, from the first, that suits it and has work */
} pool_choices;

/* The list that route_choose() would take its pool from. */
pool_choices route_choices(const pool_set *pools, const eligibility *able);

/* The best pool that has work for the GPU, or NULL. A recovering pool keeps the GPUs that it has,
 * but gains one only when no steady pool will do. `current` is a pool's name, or NULL. */
pool *route_choose(const pool_set *pools, const eligibility *able, const char *current);

/* Likewise, the farm's pool that takes the fee on work for `own`. It has the same algorithm,
 * and if possible the same dataset. */
pool *route_fee(pool_set *pools, const eligibility *able, const pool *own, const char *current);

/* Of the pools that route_choose() passes over for their datasets, the one with the smallest, which
 * was the last to outgrow the GPU; or NULL. */
const pool *route_outgrown(const pool_set *pools, const eligibility *able, const char *current);

/* Why route_choose() gave NULL. */
const char *route_obstacle(const pool_set *pools, const eligibility *able);
