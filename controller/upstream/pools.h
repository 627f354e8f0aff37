/* The configured pools, with their connections and their health. */
#pragma once

#include "controller/upstream/workers.h"

typedef enum {
    POOL_DOWN,
    POOL_RECOVERING, /* it has work, but failed less than failback_seconds ago */
    POOL_STEADY,
} pool_health;

/* The verified solutions of a few seconds. Their worth is in the pool's shares. */
typedef struct {
    instant ends_at;
    double worth, lost;
    double hardened, difficulty_sum; /* of those that were harder than its shares */
} overload_interval;

/* What the pool's low difficulty costs; work/overload.c keeps it. */
typedef struct {
    double shares_lost;       /* since it was configured */
    double pay_lost;          /* from 0 to 1, in the last interval */
    unsigned lossy_intervals; /* in a row */
    double last_difficulty;   /* the pool's, after the last of those */
    double asked_difficulty;  /* the highest; 0 for none */
    bool is_avoided;
    overload_interval interval;
} pool_overload;

typedef struct {
    const pool_config *config;
    reputation *reputation;
    connection **connections; /* that any rig may use */
    size_t connection_count;  /* at least 1 */
    worker_list workers;
    instant next_complaint; /* of rigs that get no connection */
    dial_pace *pace;        /* of its host */
    pool_health health;     /* as of the last pools_review() */
    bool has_news;          /* a job came or ended before the last pools_review() */
    uint64_t changes_seen;
    size_t algorithm_index;
    uint64_t dataset_bytes;         /* the least that its shared jobs last needed of a GPU; or 0 */
    uint64_t shares[OUTCOME_COUNT]; /* since it was configured */
    pool_overload overload;
    const char *skipped_for; /* why Stratum miners cannot use it, as far as is known until: */
    instant skipped_until;
} pool;

typedef struct {
    const config *config;
    pool *items; /* in the order of the configuration's */
    size_t count;
    json_t *places; /* in `items`, by name */
    dial_pace *paces;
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

/* Its shared connections, and then its rigs' own. */
static inline size_t pool_count_connections(const pool *p) {
    return p->connection_count + p->workers.count;
}

static inline connection *pool_connection(const pool *p, size_t index) {
    return index < p->connection_count ? p->connections[index]
                                       : p->workers.items[index - p->connection_count]->connection;
}

bool pools_have_work(const pool_set *set);

/* Asks for one more shared connection, for nonces or requests of its own. Does nothing at the
 * pool's cap, or while a fifth of them have no job. `cause` is for the log. */
void pool_widen(pool_set *set, pool *p, const char *cause);

/* The rig's own connection, which this opens and keeps open. NULL when the pool's `user` has no
 * {rig}, or its cap is reached. */
connection *pool_connect_rig(pool_set *set, pool *p, const worker_name *name, instant now);
