#include "controller/work/lease_record.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/memory.h"
#include "common/poison.h"

/* Long enough for a rig to reconnect and resend its solutions. */
#define KEPT_FOR (30 * SECOND)

/* A freed page then has room for a piece of one of ZeroMQ's queues. */
enum { PAGE_GRANTS = 160 };

enum { PAGES_PER_STEP = 16 };

typedef struct grant_page {
    grant grants[PAGE_GRANTS]; /* first, so that a record's place leads to its page */
    size_t holders;
    struct grant_page *next; /* in stock */
} grant_page;

static void note_target(grant_list *list, const grant *g) {
    if (g->job->algorithm == list->algorithm && u256_compare(&g->target, &list->hardest) < 0)
        list->hardest = g->target;
}

static void release_page(grant_page *page) {
    if (page && --page->holders == 0)
        free(page);
}

void grant_store_stock(grant_store *store, size_t grants) {
    for (int i = 0; i < PAGES_PER_STEP && store->stock_count < grants / PAGE_GRANTS; i++) {
        grant_page *page = must_resize(NULL, 1, sizeof *page);
        *page =
            (grant_page){.next = store->stock}; /* calloc() would leave fresh memory untouched */
        store->stock = page;
        store->stock_count++;
    }
}

static grant_page *take_page(grant_store *store) {
    grant_page *page = store->stock;
    if (!page)
        return must_alloc(1, sizeof *page);
    store->stock = page->next;
    store->stock_count--;
    return page;
}

void grant_store_close(grant_store *store) {
    release_page(store->open);
    while (store->stock)
        free(take_page(store));
    *store = (grant_store){0};
}

static grant *store_copy(grant_store *store, const grant *values) {
    if (!store->open || store->used == PAGE_GRANTS) {
        release_page(store->open);
        store->open = take_page(store);
        store->used = 0;
        store->open->holders = 1;
    }
    store->open->holders++;
    grant *g = &store->open->grants[store->used];
    *g = *values;
    g->slot = (uint8_t)store->used++;
    return g;
}

grant *grants_add(grant_list *list, grant_store *store, const grant *values) {
    grant *g = store_copy(store, values);
    g->holders = 1;
    g->older = list->newest;
    job_hold(g->job);
    if (!list->newest || list->algorithm != g->job->algorithm)
        list->hardest = g->target;
    list->algorithm = g->job->algorithm;
    note_target(list, g);
    list->newest = g;
    list->count++;
    return g;
}

grant *grants_find(const grant_list *list, uint64_t id) {
    grant *g = list->newest;
    while (g && g->id != id)
        g = g->older;
    return g;
}

static void forget(grant_list *list, grant **link) {
    grant *g = *link;
    *link = g->older;
    list->count--;
    if (list->settled == g)
        list->settled = g->older;
    list->highest_forgotten = MAX(list->highest_forgotten, g->id);
    grant_release(g);
}

void grants_prune(grant_list *list, instant now) {
    size_t kept = 0;
    list->pruned_at = now;
    list->hardest = u256_max();
    for (grant **link = &list->newest; *link;) {
        instant ended = MIN((*link)->expires_at, (*link)->job->over_at);
        if (kept == MOST_GRANTS - 1 || now - ended > KEPT_FOR) {
            forget(list, link);
        } else {
            kept++;
            note_target(list, *link);
            link = &(*link)->older;
        }
    }
}

void grants_tidy(grant_list *list, duration patience, instant now) {
    if (list->count >= MOST_GRANTS || now - list->pruned_at > patience)
        grants_prune(list, now);
}

void grants_clear(grant_list *list) {
    while (list->newest)
        forget(list, &list->newest);
}

char *grant_pool_name(const grant *g, char text[POOL_NAME_SIZE]) {
    if (g->purpose == FOR_FEE)
        snprintf(text, POOL_NAME_SIZE, "%.*s" FEE_MARK, LONGEST_POOL_NAME, g->job->pool);
    else
        snprintf(text, POOL_NAME_SIZE, "%s", g->job->pool);
    return text;
}

grant *grant_hold(grant *g) {
    g->holders++;
    return g;
}

void grant_release(grant *g) {
    if (--g->holders > 0)
        return;
    job_release(g->job);
    free(g->sightings);
    grant_page *page = (grant_page *)(g - g->slot);
    ASAN_POISON_MEMORY_REGION(g, sizeof *g);
    release_page(page);
}
