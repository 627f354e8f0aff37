#include "controller/shares/light_caches.h"

#include <inttypes.h>
#include <string.h>

#include "common/log.h"
#include "common/memory.h"
#include "common/text.h"

static void clear(cache_entry *entry) {
    light_store_release(entry->store, entry->cache);
    light_store_free(&entry->store);
    *entry = (cache_entry){0};
}

/* One that was needed a moment ago may be another pool's too, or have shares waiting for it. */
static bool is_idle(const cache_entry *entry, duration time, instant now) {
    return entry->holders == 0 && now - entry->needed_at >= time;
}

/* The entry in which that pool may begin a build, or NULL. One that is only ahead of need takes the
 * place of no other. */
static cache_entry *find_room(light_caches *all, const char *pool_name, bool is_ahead,
                              instant now) {
    cache_entry *oldest = NULL, *oldest_own = NULL;
    size_t own = 0, mined = 0;
    for (cache_entry *entry = all->entries; entry < all->entries + MAX_CACHES; entry++) {
        bool is_own = strcmp(entry->pool, pool_name) == 0;
        if (is_own && !entry->cache)
            return NULL;
        own += is_own;
        mined += is_own && entry->is_mined;
        if (entry->store && (is_ahead || !is_idle(entry, SECOND, now)))
            continue;
        if (!oldest || entry->needed_at < oldest->needed_at)
            oldest = entry;
        if (is_own && (!oldest_own || entry->needed_at < oldest_own->needed_at))
            oldest_own = entry;
    }
    return own < MAX(mined, 1) + SPARE_CACHES_OF_A_POOL ? oldest : oldest_own;
}

static cache_entry *begin(light_caches *all, const job *j, const epoch *e, instant now) {
    const bool is_ahead = e != &j->epoch;
    cache_entry *entry = find_room(all, j->pool, is_ahead, now);
    if (!entry)
        return NULL;
    log_info("pool %s: building the light cache of %s's epoch %" PRIu32, j->pool,
             j->algorithm->name, e->number);
    clear(entry);
    *entry =
        (cache_entry){.store = light_store_new(1, NULL), .of = *e, .next = *e, .begun_at = now};
    epoch_of_height(j->algorithm, (uint64_t)e->last_height + 1, &entry->next, &(error){0});
    entry->cache = light_store_try(entry->store, e, NULL);
    return entry;
}

static cache_entry *find(light_caches *all, const epoch *e) {
    for (cache_entry *entry = all->entries; entry < all->entries + MAX_CACHES; entry++) {
        if (epoch_same(&entry->of, e))
            return entry;
    }
    return NULL;
}

static cache_entry *need(light_caches *all, const job *j, const epoch *e, instant now) {
    cache_entry *entry = find(all, e);
    if (!entry && !(entry = begin(all, j, e, now)))
        return NULL;
    text_copy(entry->pool, sizeof entry->pool, j->pool);
    entry->needed_at = now;
    return entry;
}

const light_cache *light_caches_hold(light_caches *all, const job *j, instant now) {
    cache_entry *entry = need(all, j, &j->epoch, now);
    if (!entry || !entry->cache)
        return NULL;
    entry->holders++;
    return entry->cache;
}

void light_caches_release(light_caches *all, const light_cache *cache) {
    for (size_t i = 0; cache && i < MAX_CACHES; i++)
        all->entries[i].holders -= all->entries[i].cache == cache;
}

/* A pool that tells only the epoch may leave it at any time, so it is enough that it has stayed. */
static bool nears_end(const job *j, const cache_entry *entry, instant now) {
    uint32_t height = j->offer.header.height;
    double seconds = epoch_seconds_of(j->algorithm, j->epoch.last_height - height);
    return seconds * SECOND < CACHE_MARGIN ||
           (height == j->epoch.first_height && now - entry->begun_at >= CACHE_MARGIN);
}

/* Gives one job of each epoch that is being mined. Any further epochs take turns in the spares. */
static size_t list_mined(const pool *p, const job *mined[MAX_EPOCHS_OF_A_POOL]) {
    size_t count = 0;
    for (size_t i = 0; i < pool_count_connections(p) && count < MAX_EPOCHS_OF_A_POOL; i++) {
        const job *j = connection_look(pool_connection(p, i)).job;
        bool is_new = j && j->leasing.is_added && j->epoch.cache_items > 0;
        for (size_t k = 0; is_new && k < count; k++)
            is_new = !epoch_same(&mined[k]->epoch, &j->epoch);
        if (is_new)
            mined[count++] = j;
    }
    return count;
}

/* The caches that it has are claimed first, so that a missing one displaces none of them. */
static void prepare(light_caches *all, const pool *p, instant now) {
    const job *mined[MAX_EPOCHS_OF_A_POOL];
    const size_t count = list_mined(p, mined);
    for (size_t i = 0; i < count; i++) {
        if (find(all, &mined[i]->epoch))
            need(all, mined[i], &mined[i]->epoch, now)->is_mined = true;
    }
    for (size_t i = 0; i < count; i++) {
        const cache_entry *entry = need(all, mined[i], &mined[i]->epoch, now);
        if (i == 0 && entry && nears_end(mined[i], entry, now))
            need(all, mined[i], &entry->next, now);
    }
}

void light_caches_review(light_caches *all, const pool_set *pools, instant now) {
    for (cache_entry *entry = all->entries; entry < all->entries + MAX_CACHES; entry++) {
        entry->is_mined = false;
        if (entry->store && is_idle(entry, CACHE_MARGIN, now))
            clear(entry);
        if (entry->store && !entry->cache)
            entry->cache = light_store_try(entry->store, &entry->of, NULL);
    }
    for (const pool *p = pools->items; p < pools->items + pools->count; p++) {
        if (p->config->algorithm->dataset)
            prepare(all, p, now);
    }
}

void light_caches_close(light_caches *all) {
    for (size_t i = 0; i < MAX_CACHES; i++)
        clear(&all->entries[i]);
}
