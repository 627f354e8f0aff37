#include "kernels/cuckoo/cycles.h"

#include <stdlib.h>

/* A working GPU sends one or two cycles, a few hundred steps' work. A faulty one may send edges
 * that would take for ever. */
enum { MAX_STEPS = 100000 };

/* A path from its first edge, which has the lowest position. It leaves edge i on side i % 2. */
typedef struct {
    const graph_edge *edges;
    uint32_t twin;
    size_t path[CUCKOO_CYCLE];
} trail;

static uint32_t node_after(const trail *t, size_t depth) {
    return t->edges[t->path[depth]].nodes[depth % 2];
}

static bool leads_to(const trail *t, size_t depth, size_t edge) {
    return t->edges[edge].nodes[depth % 2] == (node_after(t, depth) ^ t->twin);
}

/* A proof may pass through a node, or a pair of twins, only once. */
static bool revisits(const trail *t, size_t depth) {
    for (size_t earlier = depth % 2; earlier < depth; earlier += 2) {
        if ((node_after(t, earlier) | t->twin) == (node_after(t, depth) | t->twin))
            return true;
    }
    return false;
}

static int ascending(const void *a, const void *b) {
    uint32_t left = *(const uint32_t *)a;
    uint32_t right = *(const uint32_t *)b;
    return (left > right) - (left < right);
}

static void report(const trail *t, const cycle_sink *sink) {
    uint32_t proof[CUCKOO_CYCLE];
    for (size_t i = 0; i < CUCKOO_CYCLE; i++)
        proof[i] = t->edges[t->path[i]].index;
    qsort(proof, CUCKOO_CYCLE, sizeof *proof, ascending);
    sink->found(sink->context, proof);
}

/* Depth first. path[depth + 1] is the last edge that was tried after path[depth]. */
static void search_from(trail *t, size_t start, size_t count, size_t *steps,
                        const cycle_sink *sink) {
    t->path[0] = t->path[1] = start;
    for (size_t depth = 0; *steps < MAX_STEPS;) {
        size_t edge = ++t->path[depth + 1];
        if (edge == count) {
            if (depth-- == 0)
                return;
            continue;
        }
        if (edge == t->path[depth] || !leads_to(t, depth, edge) || revisits(t, depth + 1))
            continue;
        ++*steps;
        if (depth + 2 < CUCKOO_CYCLE)
            t->path[++depth + 1] = start;
        else if (leads_to(t, depth + 1, start))
            report(t, sink);
    }
}

bool cycles_find(cuckoo_kind kind, const graph_edge *edges, size_t count, const cycle_sink *sink) {
    trail t = {.edges = edges, .twin = kind == CUCKATOO};
    size_t steps = 0;
    for (size_t start = 0; start + CUCKOO_CYCLE <= count; start++)
        search_from(&t, start, count, &steps, sink);
    return steps < MAX_STEPS;
}
