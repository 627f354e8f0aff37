/* Every launch that searches one graph, and where each one's records lie. All graphs of a size
 * replay the same schedule. */
#pragma once

#include "kernels/cuckoo/geometry.h"
#include "kernels/cuckoo/launch.h"

/* How edges are stored in the first rounds, while there are many. A pair of nodes takes 8 bytes,
 * an index 4 and a hash in each round, and a bit takes a hash in each pass. */
typedef struct {
    const char *name;
    cuckoo_kind kind;
    kernel_id seed;
    unsigned bitmap_rounds; /* rounds that leave only a bit for each edge */
    unsigned pairs_after;   /* the round that first leaves pairs of nodes */
} recipe;

typedef struct {
    launch *launches;
    size_t launch_count;
    segment *segments;
    size_t segment_count;
    uint64_t arena_bytes[ARENA_BUFFERS];
    uint64_t scratch_bytes, bitmap_bytes;
    size_t counter_count;
    unsigned passes; /* that seed edges */
    double cost;
} schedule;

/* Bytes of scratch that split one of `batches` equal parts of the first round, and hold the walk.
 */
uint64_t schedule_scratch_bytes(const geometry *g, unsigned batches);

uint64_t schedule_bitmap_bytes(const geometry *g, const recipe *how);

/* The arena that the recipe needs to keep any round's survivors; with `whole`, also to seed each
 * round in one pass. Both leave out what is lost between segments. */
uint64_t schedule_arena_bytes(const geometry *g, const recipe *how, bool whole);

/* Returns false, with nothing to free, when the recipe does not fit. */
bool schedule_make(schedule *s, const geometry *g, const recipe *how, uint64_t scratch_bytes,
                   uint64_t arena_bytes);

uint64_t schedule_memory(const schedule *s);

void schedule_free(schedule *s);
