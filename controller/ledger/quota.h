/* What each rig may take of the ledger: of its queue, and of its disk. A rig's worthless solutions
 * get rows of their own only as a sample. The others are counted, and one row stands for many. It
 * touches no disk and reads no clock. */
#pragma once

#include "controller/ledger/store.h"

/* A full allowance covers the stale solutions that a rig sends again after the controller's
 * restart, which only the ledger can tell from new ones. Any other kind costs more. */
enum { SAMPLE_ALLOWANCE = 1024, SAMPLE_COST_OF_FAULT = 16 };

#define SAMPLE_REFILL (10 * SECOND) /* for one */

/* For each count that the rig has open, so that many kinds make no more rows than few. */
#define COUNT_DELAY (5 * SECOND)

typedef struct solution_count solution_count;

typedef struct {
    size_t waiting; /* its rows in the queue */
    instant allowance_full_at;
    solution_count *counts;
} quota;

/* Starts zeroed. */
typedef struct {
    quota *by_rig;
    size_t size;
} quotas;

/* Valid until the next call. */
quota *quotas_find(quotas *all, uint64_t rig);

/* Without counts that are still open. */
void quotas_free(quotas *all);

/* Whether this worthless solution belongs to the sample. */
bool quota_take_sample(quota *q, outcome which, instant now);

void quota_count(quota *q, const ledger_share *share, instant now);

/* Ends a count that is due, and gives its row. NEVER is after all of them. */
bool quota_take_count(quota *q, instant now, stored_share *row);
