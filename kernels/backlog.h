/* The leases that a solver has yet to begin, in the order they came. */
#pragma once

#include "kernels/solver.h"

typedef struct {
    lease leases[SOLVER_MOST_LEASES]; /* `first` moves up as a lease is begun */
    size_t count;
} backlog;

/* Returns false when it is full. */
bool backlog_add(backlog *b, const lease *work);

void backlog_remove(backlog *b, uint64_t lease_id);

/* Cuts up to `most` counter values from the oldest lease. Returns false when there is none. */
bool backlog_take(backlog *b, uint64_t most, lease *batch);
