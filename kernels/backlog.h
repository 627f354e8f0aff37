/* The leases that a solver has yet to begin, in the order they came. */
#pragma once

#include "kernels/solver.h"

enum { MAX_IN_FLIGHT = 8 };

typedef struct {
    lease leases[SOLVER_MAX_LEASES + MAX_IN_FLIGHT]; /* `first` moves up as a lease is begun */
    size_t count;
} backlog;

/* Returns false when it is full. */
bool backlog_add(backlog *b, const lease *work);

void backlog_remove(backlog *b, uint64_t lease_id);

/* Undoes the latest backlog_take() that has not been undone. */
void backlog_put_back(backlog *b, const lease *part);

/* Cuts up to `max` nonces from the oldest lease. Returns false when there is none. */
bool backlog_take(backlog *b, uint64_t max, lease *part);
