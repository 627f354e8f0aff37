/* Finding the 42-cycles among the few edges that reach the host. */
#pragma once

#include "kernels/cuckoo/step.h"
#include "pow/cuckoo.h"

typedef struct {
    void (*found)(void *context, const uint32_t proof[CUCKOO_CYCLE]); /* in ascending order */
    void *context;
} cycle_sink;

/* Reports each cycle once, also those that share edges. Returns false if the edges are so tangled
 * that it gave up. */
bool cycles_find(cuckoo_kind kind, const graph_edge *edges, size_t count, const cycle_sink *sink);
