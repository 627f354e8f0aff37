/* The controller's record of a lease, kept for as long as solutions from it can count. */
#pragma once

#include "controller/stratum/job.h"

enum { MOST_GRANTS = 64 }; /* of one GPU; a solution from an older lease is stale */

typedef enum {
    GRANT_OPEN,
    GRANT_FINISHING, /* cancelled, but a batch may still be in flight */
    GRANT_ENDED,
} grant_state;

typedef enum {
    FOR_FARM,
    FOR_OWNER, /* on a pool of the rig's owner */
    FOR_FEE,
} lease_purpose;

/* A valid solution. A counter value is leased once, so only its own lease can repeat it. */
typedef struct {
    uint64_t number, counter; /* the number is its agent's */
    uint8_t digest[16];
    bool for_pool;
} sighting;

/* A large farm has a million of these, so the small members are packed. */
typedef struct grant grant;
struct grant {
    uint64_t id, first, last;
    job *job;
    uint64_t roll;
    u256 target;
    instant expires_at; /* or when it was cancelled */
    unsigned holders;
    uint16_t sighting_count;
    bool guessed : 1;     /* it was sized for a fast GPU, since the GPU had not reported its rate */
    unsigned purpose : 2; /* a lease_purpose */
    unsigned state : 2;   /* a grant_state */
    uint8_t slot;         /* in its page */
    sighting *sightings;
    grant *older;
};

/* One GPU's. Starts zeroed. On a large farm each step along it misses the processor's cache, so it
 * keeps what a new job or a heartbeat would else have to walk it for. */
typedef struct {
    grant *newest;
    grant *settled; /* this one and all older ones are GRANT_ENDED; NULL if none is known to be */
    size_t count;
    instant pruned_at;
    const algorithm *algorithm; /* of the newest */
    u256 hardest;               /* among the targets for that algorithm */
    uint64_t highest_forgotten; /* id */
} grant_list;

/* Where records get their memory. They end in about the order in which they began, so they fill
 * pages in that order, and a page is freed with its last. Taken from malloc() one by one, those
 * of a busy minute would leave the heap full of holes. Starts zeroed. */
typedef struct {
    struct grant_page *open;
    size_t used;
    struct grant_page *stock;
    size_t stock_count;
} grant_store;

/* Takes a step towards having pages ready for that many records. On a new job the whole farm needs
 * them at once, and would wait for the kernel to find the memory. */
void grant_store_stock(grant_store *store, size_t grants);

/* Its records may outlive it. */
void grant_store_close(grant_store *store);

/* Adds a copy, which holds its job, as the newest. */
grant *grants_add(grant_list *list, grant_store *store, const grant *values);

/* NULL when it is not there. */
grant *grants_find(const grant_list *list, uint64_t id);

/* Forgets those whose job or lifetime ended long ago, and those past the bound. */
void grants_prune(grant_list *list, instant now);

/* Prunes if the list is full, or was last pruned longer ago than `patience`. */
void grants_tidy(grant_list *list, duration patience, instant now);

void grants_clear(grant_list *list);

/* Writes its pool's name as the ledger books it, and returns `text`. */
char *grant_pool_name(const grant *g, char text[POOL_NAME_SIZE]);

grant *grant_hold(grant *g);
void grant_release(grant *g);
