/* Every launch that searches one graph, and where each one's records lie. All graphs of a size
 * replay the same schedule. */
#pragma once

#include "kernels/cuckoo/rounds.h"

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

/* Returns false, with nothing to free, when the recipe does not fit. */
bool schedule_make(schedule *s, const geometry *g, const recipe *how, uint64_t scratch_bytes,
                   uint64_t arena_bytes);

uint64_t schedule_memory(const schedule *s);

void schedule_free(schedule *s);
