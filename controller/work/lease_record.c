#include "controller/work/lease_record.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/memory.h"
#include "common/poison.h"

/* Long enough for a rig to reconnect and resend its solutions. */
#define KEPT_FOR (30 * SECOND)

/* A freed page then has room for a piece of one of ZeroMQ's queues. */
enum { RECORDS_PER_PAGE = 160 };

enum { PAGES_PER_STEP = 16 };

typedef struct lease_record_page {
    /* First, so that a record's place leads to its page. */
    lease_record records[RECORDS_PER_PAGE];
    size_t holders;
    struct lease_record_page *next; /* in stock */
} lease_record_page;

static void note_target(lease_record_list *list, const lease_record *g) {
    if (g->job->algorithm == list->algorithm && u256_compare(&g->target, &list->hardest) < 0)
        list->hardest = g->target;
}

static void release_page(lease_record_page *page) {
    if (page && --page->holders == 0)
        free(page);
}

void lease_record_store_stock(lease_record_store *store, size_t records) {
    for (int i = 0; i < PAGES_PER_STEP && store->stock_count < records / RECORDS_PER_PAGE; i++) {
        lease_record_page *page = must_resize(NULL, 1, sizeof *page);
        *page = (lease_record_page){
            .next = store->stock}; /* calloc() would leave fresh memory untouched */
        store->stock = page;
        store->stock_count++;
    }
}

static lease_record_page *take_page(lease_record_store *store) {
    lease_record_page *page = store->stock;
    if (!page)
        return must_alloc(1, sizeof *page);
    store->stock = page->next;
    store->stock_count--;
    return page;
}

void lease_record_store_close(lease_record_store *store) {
    release_page(store->open);
    while (store->stock)
        free(take_page(store));
    *store = (lease_record_store){0};
}

static lease_record *store_copy(lease_record_store *store, const lease_record *values) {
    if (!store->open || store->used == RECORDS_PER_PAGE) {
        release_page(store->open);
        store->open = take_page(store);
        store->used = 0;
        store->open->holders = 1;
    }
    store->open->holders++;
    lease_record *g = &store->open->records[store->used];
    *g = *values;
    g->slot = (uint8_t)store->used++;
    return g;
}

lease_record *lease_records_add(lease_record_list *list, lease_record_store *store,
                                const lease_record *values) {
    lease_record *g = store_copy(store, values);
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

lease_record *lease_records_find(const lease_record_list *list, uint64_t id) {
    lease_record *g = list->newest;
    while (g && g->id != id)
        g = g->older;
    return g;
}

static void forget(lease_record_list *list, lease_record **link) {
    lease_record *g = *link;
    *link = g->older;
    list->count--;
    if (list->settled == g)
        list->settled = g->older;
    list->highest_forgotten = MAX(list->highest_forgotten, g->id);
    lease_record_release(g);
}

void lease_records_prune(lease_record_list *list, instant now) {
    size_t kept = 0;
    list->pruned_at = now;
    list->hardest = u256_max();
    for (lease_record **link = &list->newest; *link;) {
        instant ended = MIN((*link)->expires_at, (*link)->job->over_at);
        if (kept == MAX_LEASE_RECORDS - 1 || now - ended > KEPT_FOR) {
            forget(list, link);
        } else {
            kept++;
            note_target(list, *link);
            link = &(*link)->older;
        }
    }
}

void lease_records_tidy(lease_record_list *list, duration patience, instant now) {
    if (list->count >= MAX_LEASE_RECORDS || now - list->pruned_at > patience)
        lease_records_prune(list, now);
}

void lease_records_clear(lease_record_list *list) {
    while (list->newest)
        forget(list, &list->newest);
}

char *lease_record_pool_name(const lease_record *g, char text[POOL_NAME_SIZE]) {
    if (g->purpose == FOR_FEE)
        snprintf(text, POOL_NAME_SIZE, "%.*s" FEE_MARK, MAX_POOL_NAME, g->job->pool);
    else
        snprintf(text, POOL_NAME_SIZE, "%s", g->job->pool);
    return text;
}

lease_record *lease_record_hold(lease_record *g) {
    g->holders++;
    return g;
}

void lease_record_release(lease_record *g) {
    if (--g->holders > 0)
        return;
    job_release(g->job);
    free(g->seen);
    lease_record_page *page = (lease_record_page *)(g - g->slot);
    ASAN_POISON_MEMORY_REGION(g, sizeof *g);
    release_page(page);
}
