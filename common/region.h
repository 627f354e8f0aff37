/* Many small allocations that end together, in a few blocks. */
#pragma once

#include <stddef.h>

typedef struct region_block region_block;

/* Starts zeroed, but for `block_size`. It may be moved into memory that it handed out. */
typedef struct {
    size_t block_size; /* a larger request gets a block of its own size */
    region_block *newest;
    size_t used, room; /* bytes of the newest */
} region;

/* Aligned for any type, and not cleared. AddressSanitizer guards its end. */
void *region_take(region *from, size_t size);

/* What a request of that size uses of a block. */
size_t region_cost(size_t size);

void region_free(region *all);
