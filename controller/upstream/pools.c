#include "controller/upstream/pools.h"

#include <stdlib.h>
#include <string.h>

#include "common/log.h"
#include "common/memory.h"

static bool same_text(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool same_session(const pool_config *a, const pool_config *b) {
    return same_text(a->name, b->name) && same_text(a->url.text, b->url.text) &&
           a->algorithm == b->algorithm && same_text(a->protocol, b->protocol) &&
           same_text(a->user, b->user) && same_text(a->password, b->password) &&
           same_text(a->address, b->address) && same_text(a->user_agent, b->user_agent) &&
           same_text(a->ca_file, b->ca_file) && passage_equals(&a->way, &b->way) &&
           a->network == b->network && a->suggested_difficulty == b->suggested_difficulty &&
           a->extranonce_subscribe == b->extranonce_subscribe &&
           a->practice_difficulty == b->practice_difficulty &&
           a->practice_block_interval == b->practice_block_interval;
}

/* Moves the pool that `wanted` describes out of the set, or else makes one. */
static pool keep_or_make(pool_set *set, const pool_config *wanted) {
    for (pool *old = set->items; old < set->items + set->count; old++) {
        if (!same_session(old->config, wanted) || old->connection_count > wanted->most_connections)
            continue;
        pool kept = *old;
        old->connection_count = 0;
        old->standing = NULL;
        kept.config = wanted;
        kept.standing->suspended_until = 0;
        for (size_t i = 0; i < kept.connection_count; i++)
            connection_rebind(kept.connections[i], wanted);
        return kept;
    }
    standing *record = must_alloc(1, sizeof *record);
    return (pool){.config = wanted,
                  .standing = record,
                  .algorithm_index = algorithm_index(wanted->algorithm->name),
                  .connections = {connection_new(wanted, record, &set->hooks)},
                  .connection_count = 1};
}

void pools_configure(pool_set *set, const config *cfg, instant now) {
    pool next[MOST_POOLS];
    for (size_t i = 0; i < cfg->pool_count; i++)
        next[i] = keep_or_make(set, &cfg->pools[i]);
    pools_close(set, now);
    memcpy(set->items, next, cfg->pool_count * sizeof *next);
    set->count = cfg->pool_count;
    set->failback = cfg->failback;
}

void pools_close(pool_set *set, instant now) {
    for (pool *p = set->items; p < set->items + set->count; p++) {
        for (size_t i = 0; i < p->connection_count; i++)
            connection_free(p->connections[i], now);
        free(p->standing);
    }
    set->count = 0;
}

void pools_tick(pool_set *set, instant now) {
    for (pool *p = set->items; p < set->items + set->count; p++) {
        for (size_t i = 0; i < p->connection_count; i++)
            connection_tick(p->connections[i], now);
    }
}

/* A connection that never failed need prove nothing, so at a start the best pool wins the farm
 * even if another answered first. */
static pool_health health_of(const connection_view *view, duration failback, instant now) {
    if (!view->job)
        return POOL_DOWN;
    bool steady = view->failures == 0 || now - view->live_since >= failback;
    return steady ? POOL_STEADY : POOL_RECOVERING;
}

bool pools_review(pool_set *set, instant now) {
    bool changed = false;
    for (pool *p = set->items; p < set->items + set->count; p++) {
        pool_health best = POOL_DOWN;
        uint64_t changes = 0;
        for (size_t i = 0; i < p->connection_count; i++) {
            connection_view view = connection_look(p->connections[i]);
            pool_health health = health_of(&view, set->failback, now);
            best = MAX(best, health);
            changes += view.changes;
        }
        changed |= best != p->health;
        p->health = best;
        p->has_news = changes != p->changes_seen;
        p->changes_seen = changes;
    }
    return changed;
}

pool *pools_find(pool_set *set, const char *name) {
    for (pool *p = set->items; p < set->items + set->count; p++) {
        if (strcmp(p->config->name, name) == 0)
            return p;
    }
    return NULL;
}

bool pools_have_work(const pool_set *set) {
    for (size_t i = 0; i < set->count; i++) {
        if (set->items[i].health != POOL_DOWN)
            return true;
    }
    return false;
}

void pool_widen(pool_set *set, pool *p, const char *cause) {
    if (p->connection_count >= p->config->most_connections)
        return;
    size_t jobless = 0;
    for (size_t i = 0; i < p->connection_count; i++)
        jobless += !connection_look(p->connections[i]).job;
    if (jobless >= MAX(1, p->connection_count / 5))
        return;
    p->connections[p->connection_count++] = connection_new(p->config, p->standing, &set->hooks);
    log_info("pool %s: %s, so connection %zu opens", p->config->name, cause, p->connection_count);
}
