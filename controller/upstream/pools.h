/* The configured pools, best first, with their connections and their health. */
#pragma once

#include "controller/upstream/connection.h"

typedef enum {
    POOL_DOWN,
    POOL_RECOVERING, /* it has work, but failed less than failback_seconds ago */
    POOL_STEADY,
} pool_health;

typedef struct {
    const pool_config *config;
    standing *standing;
    connection *connections[MOST_CONNECTIONS];
    size_t connection_count; /* at least 1 */
    pool_health health;      /* as of the last pools_review() */
    bool has_news;           /* a job came or ended before the last pools_review() */
    uint64_t changes_seen;
    size_t algorithm_index;
    uint64_t shares[OUTCOME_COUNT]; /* since it was configured */
} pool;

typedef struct {
    pool items[MOST_POOLS];
    size_t count;
    duration failback;
    connection_hooks hooks;
} pool_set;

/* Starts from a set that is zeroed but for its hooks, or follows a reload: a pool that is still
 * reached and logged in to as before keeps its connections, and a suspension ends. `cfg` must last
 * until the next call. */
void pools_configure(pool_set *set, const config *cfg, instant now);

void pools_close(pool_set *set, instant now);
void pools_tick(pool_set *set, instant now);

/* Brings each pool's `health` and `has_news` up to date. Returns whether any health changed. */
bool pools_review(pool_set *set, instant now);

/* The pool of that name, or NULL. */
pool *pools_find(pool_set *set, const char *name);

bool pools_have_work(const pool_set *set);

/* Asks for one more connection, for nonces or requests of its own. Does nothing at the pool's cap,
 * or while a fifth of its connections have no job. `cause` is for the log. */
void pool_widen(pool_set *set, pool *p, const char *cause);
