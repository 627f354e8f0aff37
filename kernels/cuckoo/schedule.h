/* Every launch that searches one graph, and where each one's records lie. All graphs of a size
 * replay the same schedule. */
#pragma once

#include "kernels/cuckoo/rounds.h"

typedef struct {
    launch *launches;
    size_t launch_count;
    size_t after_seeders;  /* where a graph starts if the last one's seeders ran for it */
    size_t first_recovery; /* the launches from this one on matter only to a graph with suspects */
    segment *segments;
    size_t segment_count;
    uint64_t arena_bytes[ARENA_BUFFERS];
    uint64_t scratch_bytes, bitmap_bytes;
    size_t counters; /* of the segments and the fine buckets */
    unsigned passes; /* that seed edges */
    double cost;     /* of a graph that follows another, and has no suspects */
    double recovery_cost;
} schedule;

/* How a recipe is to use memory. */
typedef struct {
    uint64_t scratch_bytes, arena_bytes;
    bool notes_done_edges; /* in a bitmap, when a round takes several passes */
    /* If not 0, this round and the later ones keep clear of the memory that the seeds took, and the
     * rounds after it seed the next graph there. */
    unsigned clear_from;
} memory_use;

/* Returns false, with nothing to free, when the recipe does not fit. */
bool schedule_make(schedule *s, const geometry *g, const recipe *how, const memory_use *use);

uint64_t schedule_memory(const schedule *s);

void schedule_free(schedule *s);
