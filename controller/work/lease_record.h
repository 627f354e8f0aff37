/* The controller's record of a lease, kept for as long as solutions from it can count. */
#pragma once

#include "controller/stratum/job.h"

enum { MAX_LEASE_RECORDS = 64 }; /* of one GPU; a solution from an older lease is stale */

typedef enum {
    LEASE_RECORD_OPEN,
    LEASE_RECORD_FINISHING, /* cancelled, but a batch may still be in flight */
    LEASE_RECORD_ENDED,
} lease_record_state;

typedef enum {
    FOR_FARM,
    FOR_OWNER, /* on a pool of the rig's owner */
    FOR_FEE,
} lease_purpose;

/* A valid solution. A nonce is leased once, so only its own lease can repeat it. */
typedef struct {
    uint64_t number, nonce; /* the number is its agent's */
    uint8_t digest[16];
    bool for_pool;
} seen_solution;

/* A large farm has a million of these, so the small members are packed. */
typedef struct lease_record lease_record;
struct lease_record {
    uint64_t id, first, last;
    job *job;
    uint64_t roll;
    u256 target;
    instant expires_at; /* or when it was cancelled */
    unsigned holders;
    uint16_t seen_count;
    bool guessed : 1;     /* it was sized for a fast GPU, since the GPU had not reported its rate */
    unsigned purpose : 2; /* a lease_purpose */
    unsigned state : 2;   /* a lease_record_state */
    uint8_t slot;         /* in its page */
    seen_solution *seen;
    lease_record *older;
};

/* One GPU's. Starts zeroed. On a large farm each step along it misses the processor's cache, so it
 * keeps what a new job or a heartbeat would else have to walk it for. */
typedef struct {
    lease_record *newest;
    lease_record *settled; /* it and all older ones have ended; NULL if none is known to have */
    size_t count;
    instant pruned_at;
    const algorithm *algorithm; /* of the newest */
    u256 hardest;               /* among the targets for that algorithm */
    uint64_t highest_forgotten; /* id */
} lease_record_list;

/* Where records get their memory. They end in about the order in which they began, so they fill
 * pages in that order, and a page is freed with its last. Taken from malloc() one by one, those
 * of a busy minute would leave the heap full of holes. Starts zeroed. */
typedef struct {
    struct lease_record_page *open;
    size_t used;
    struct lease_record_page *stock;
    size_t stock_count;
} lease_record_store;

/* Takes a step towards having pages ready for that many records. On a new job the whole farm needs
 * them at once, and would wait for the kernel to find the memory. */
void lease_record_store_stock(lease_record_store *store, size_t records);

/* Its records may outlive it. */
void lease_record_store_close(lease_record_store *store);

/* Adds a copy, which holds its job, as the newest. */
lease_record *lease_records_add(lease_record_list *list, lease_record_store *store,
                                const lease_record *values);

/* NULL when it is not there. */
lease_record *lease_records_find(const lease_record_list *list, uint64_t id);

/* Forgets those whose job or lifetime ended long ago, and those past the bound. */
void lease_records_prune(lease_record_list *list, instant now);

/* Prunes if the list is full, or was last pruned longer ago than `patience`. */
void lease_records_tidy(lease_record_list *list, duration patience, instant now);

void lease_records_clear(lease_record_list *list);

/* Writes its pool's name as the ledger books it, and returns `text`. */
char *lease_record_pool_name(const lease_record *g, char text[POOL_NAME_SIZE]);

lease_record *lease_record_hold(lease_record *g);
void lease_record_release(lease_record *g);
