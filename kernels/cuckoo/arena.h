/* Where segments go in device memory: a first-fit allocator that runs once, while a plan is made.
 * A coarse bucket's memory is free as soon as it has been split, so each round's survivors take the
 * place of its input. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "kernels/cuckoo/step.h"

enum { MAX_GAPS = 512 };

typedef struct {
    uint32_t place, units;
} extent;

/* A plain value: a copy can try an allocation out. */
typedef struct {
    extent gaps[MAX_GAPS]; /* in order of place, and never touching */
    size_t gap_count;
    uint32_t reach[ARENA_BUFFERS]; /* the end of the last unit ever taken from each buffer */
    uint32_t floor;                /* no place below this is handed out */
} arena;

/* Spreads `bytes` evenly over as few buffers as will hold them, each starting with a margin. */
void arena_begin(arena *a, uint64_t bytes, uint64_t largest_buffer, uint32_t margin);

uint64_t arena_free_bytes(const arena *a);

/* From now on, the memory below that place stays unused once it is free. */
void arena_raise_floor(arena *a, uint32_t place);

bool arena_take(arena *a, uint64_t bytes, extent *taken);
void arena_give_back(arena *a, extent given);
