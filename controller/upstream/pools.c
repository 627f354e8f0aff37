#include "controller/upstream/pools.h"

#include <stdlib.h>
#include <string.h>

#include "common/log.h"
#include "common/memory.h"

#define COMPLAINT_INTERVAL (3600 * SECOND)

/* Of one pool's shared connections. A pool would take more for an attack. */
enum { MAX_DIALS_AT_ONCE = 100 };

static bool same_text(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool same_session(const pool_config *a, const pool_config *b) {
    return same_text(a->name, b->name) && same_text(a->url.text, b->url.text) &&
           a->algorithm == b->algorithm && same_text(a->protocol, b->protocol) &&
           same_text(a->user, b->user) && same_text(a->password, b->password) &&
           same_text(a->address, b->address) && same_text(a->user_agent, b->user_agent) &&
           same_text(a->ca_file, b->ca_file) && proxy_tls_equals(&a->proxy_tls, &b->proxy_tls) &&
           a->network == b->network && a->suggested_difficulty == b->suggested_difficulty &&
           a->extranonce_subscribe == b->extranonce_subscribe &&
           a->ignore_difficulty == b->ignore_difficulty &&
           a->practice_difficulty == b->practice_difficulty &&
           a->practice_height == b->practice_height &&
           a->practice_block_interval == b->practice_block_interval;
}

/* Some stay for the rigs that get none, and for a rig whose own has no nonces or requests left. */
static size_t max_workers(const pool_config *cfg) {
    enum { SHARED_PART = 8 };
    return cfg->max_connections - MAX(1, cfg->max_connections / SHARED_PART);
}

static bool is_full(const pool *p) {
    return p->connection_count + p->workers.count >= p->config->max_connections;
}

static void add_shared_connection(pool_set *set, pool *p) {
    p->connections = must_resize(p->connections, p->connection_count + 1, sizeof(connection *));
    p->connections[p->connection_count++] = connection_new(p->config, p->reputation, &set->hooks);
}

/* Moves the pool that `wanted` describes out of the set, or else makes one. */
static pool keep_or_make(pool_set *set, const pool_config *wanted) {
    pool *old = pools_find(set, wanted->name);
    if (!old || !same_session(old->config, wanted) ||
        old->connection_count > wanted->max_connections) {
        pool made = {.config = wanted,
                     .reputation = must_alloc(1, sizeof(reputation)),
                     .algorithm_index = algorithm_index(wanted->algorithm->name)};
        add_shared_connection(set, &made);
        return made;
    }
    pool kept = *old;
    *old = (pool){.config = old->config};
    kept.config = wanted;
    kept.reputation->suspended_until = 0;
    for (size_t i = 0; i < kept.connection_count; i++)
        connection_rebind(kept.connections[i], wanted);
    for (size_t i = 0; i < kept.workers.count; i++)
        connection_rebind(kept.workers.items[i]->connection, wanted);
    return kept;
}

/* A host counts the connections from one address, whichever owner and port they are for. */
static dial_pace *share_paces(pool *items, size_t count) {
    dial_pace *paces = must_alloc(count, sizeof *paces);
    json_t *first_of_host = json_object();
    for (size_t i = 0; i < count; i++) {
        const char *host = items[i].config->url.server.host;
        if (!json_object_get(first_of_host, host))
            json_object_set_new(first_of_host, host, json_integer((json_int_t)i));
        dial_pace *pace = &paces[json_integer_value(json_object_get(first_of_host, host))];
        if (items[i].pace)
            *pace = *items[i].pace;
        items[i].pace = pace;
    }
    json_decref(first_of_host);
    return paces;
}

void pools_configure(pool_set *set, const config *cfg, instant now) {
    pool_set next = {.config = cfg,
                     .items = must_alloc(cfg->pool_count, sizeof(pool)),
                     .count = cfg->pool_count,
                     .places = json_object(),
                     .hooks = set->hooks};
    next.hooks.secrets = secrets_of(cfg);
    next.hooks.failback = cfg->failback;
    for (size_t i = 0; i < next.count; i++) {
        next.items[i] = keep_or_make(set, &cfg->pools[i]);
        json_object_set_new(next.places, cfg->pools[i].name, json_integer((json_int_t)i));
    }
    next.paces = share_paces(next.items, next.count);
    pools_close(set, now);
    *set = next;
}

void pools_close(pool_set *set, instant now) {
    for (size_t i = 0; i < set->count; i++) {
        pool *p = &set->items[i];
        workers_close(&p->workers, now);
        for (size_t k = 0; k < p->connection_count; k++)
            connection_free(p->connections[k], now);
        free(p->connections);
        free(p->reputation);
    }
    free(set->items);
    free(set->paces);
    json_decref(set->places);
    secrets_free(set->hooks.secrets);
    set->hooks.secrets = NULL;
    *set = (pool_set){.hooks = set->hooks};
}

/* While the pool is down, others find out when it is back. */
static void tick_extra(const pool *p, connection *conn, instant now) {
    if (p->health != POOL_DOWN || !connection_look(conn).is_down)
        connection_tick(conn, p->pace, now);
}

static void tick_workers(pool *p, instant now) {
    for (size_t i = p->workers.count; i-- > 0;) {
        const worker *w = p->workers.items[i];
        bool surplus = p->workers.count > max_workers(p->config) ||
                       p->connection_count + p->workers.count > p->config->max_connections;
        if (surplus || now - w->used_at >= WORKER_LINGER) {
            log_info("pool %s: the connection of %s closes, %s", p->config->name, w->name.text,
                     surplus ? "since max_connections is lower" : "unused");
            workers_remove(&p->workers, i, now);
            p->changes_seen = 0;
        } else {
            tick_extra(p, w->connection, now);
        }
    }
}

/* The farm's own are few, and it must fail over to them at once. */
void pools_tick(pool_set *set, instant now) {
    for (size_t i = 0; i < set->count; i++) {
        pool *p = &set->items[i];
        bool paced =
            i >= config_farm_pool_count(set->config) && p->config->url.scheme != SCHEME_PRACTICE;
        for (size_t k = 0; k < MIN(p->connection_count, MAX_DIALS_AT_ONCE); k++)
            connection_tick(p->connections[k], paced ? p->pace : NULL, now);
        for (size_t k = MAX_DIALS_AT_ONCE; k < p->connection_count; k++)
            tick_extra(p, p->connections[k], now);
        tick_workers(p, now);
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

/* The rigs' own connections count, since a pool may well drop a shared one that sends no share. One
 * that is new cannot vouch for a pool that failed before it. */
static bool review(pool *p, duration failback, instant now) {
    pool_health best = POOL_DOWN;
    uint64_t changes = 0, dataset_bytes = UINT64_MAX;
    for (size_t i = 0; i < p->connection_count + p->workers.count; i++) {
        bool shared = i < p->connection_count;
        connection_view view = connection_look(
            shared ? p->connections[i] : p->workers.items[i - p->connection_count]->connection);
        if (!shared)
            view.failures += connection_look(p->connections[0]).failures;
        pool_health health = health_of(&view, failback, now);
        best = MAX(best, health);
        changes += view.changes;
        if (view.job && (shared || dataset_bytes == UINT64_MAX))
            dataset_bytes = MIN(dataset_bytes, epoch_memory(&view.job->epoch));
    }
    if (best != POOL_DOWN)
        p->dataset_bytes = dataset_bytes;
    bool changed = best != p->health;
    p->health = best;
    p->has_news = changes != p->changes_seen;
    p->changes_seen = changes;
    return changed;
}

bool pools_review(pool_set *set, instant now) {
    bool changed = false;
    for (size_t i = 0; i < set->count; i++)
        changed |= review(&set->items[i], set->hooks.failback, now);
    return changed;
}

pool *pools_find(pool_set *set, const char *name) {
    const json_t *place = json_object_get(set->places, name);
    return place ? &set->items[json_integer_value(place)] : NULL;
}

bool pools_have_work(const pool_set *set) {
    for (size_t i = 0; i < set->count; i++) {
        if (set->items[i].health != POOL_DOWN)
            return true;
    }
    return false;
}

void pool_widen(pool_set *set, pool *p, const char *cause) {
    if (is_full(p))
        return;
    size_t jobless = 0;
    for (size_t i = 0; i < p->connection_count; i++)
        jobless += !connection_look(p->connections[i]).job;
    if (jobless >= MAX(1, p->connection_count / 5))
        return;
    add_shared_connection(set, p);
    log_info("pool %s: %s, so connection %zu opens", p->config->name, cause, p->connection_count);
}

connection *pool_connect_rig(pool_set *set, pool *p, const worker_name *name, instant now) {
    if (!p->config->rig_in_user)
        return NULL;
    worker *w = workers_find(&p->workers, name);
    if (!w && !is_full(p) && p->workers.count < max_workers(p->config))
        w = workers_add(&p->workers, name, connection_new(p->config, p->reputation, &set->hooks));
    if (w) {
        w->used_at = now;
        return w->connection;
    }
    if (now >= p->next_complaint) {
        p->next_complaint = now + COMPLAINT_INTERVAL;
        log_warning("pool %s: max_connections is reached, so %s and any further rigs mine as the "
                    "worker \"" SHARED_WORKER "\"",
                    p->config->name, name->text);
    }
    return NULL;
}
