/* The light caches that the verifiers share. Each is built on a thread of its own, and pools on one
 * epoch use the same one. A pool keeps one for each epoch that its connections are mined on at
 * once, and two spares. One that flips between epochs only replaces caches of its own, one at a
 * time. Every call belongs to the loop's thread. */
#pragma once

#include "controller/upstream/pools.h"
#include "pow/light_store.h"

enum { MAX_EPOCHS_OF_A_POOL = 6, SPARE_CACHES_OF_A_POOL = 2, MAX_CACHES = 24 };

/* The next epoch's cache is begun so long ahead, and one that is unused for so long is freed. */
#define CACHE_MARGIN (600 * SECOND)

typedef struct {
    light_store *store; /* of this cache alone; NULL for a free entry */
    epoch of, next;
    const light_cache *cache;  /* NULL until it is built */
    char pool[POOL_NAME_SIZE]; /* that needed it last */
    instant begun_at, needed_at;
    size_t holders;
    bool is_mined; /* at the last review */
} cache_entry;

/* Starts zeroed. */
typedef struct {
    cache_entry entries[MAX_CACHES];
} light_caches;

/* The cache of a job whose epoch has one, which stays until light_caches_release(). It is NULL
 * while that is being built or awaits its turn; ask again after the next review. */
const light_cache *light_caches_hold(light_caches *all, const job *j, instant now);

/* `cache` may be NULL. */
void light_caches_release(light_caches *all, const light_cache *cache);

/* Builds what the jobs that are being mined will need. Call it several times a second. */
void light_caches_review(light_caches *all, const pool_set *pools, instant now);

/* No cache may be held. */
void light_caches_close(light_caches *all);
