#include "common/region.h"

#include <stdalign.h>
#include <stdlib.h>

#include "common/memory.h"
#include "common/poison.h"

struct region_block {
    region_block *older;
    alignas(max_align_t) unsigned char bytes[];
};

/* At least one byte is left over, for the sanitizer's guard. */
size_t region_cost(size_t size) {
    return (size / alignof(max_align_t) + 1) * alignof(max_align_t);
}

static void add_block(region *to, size_t room) {
    region_block *added = must_resize(NULL, 1, sizeof *added + room);
    added->older = to->newest;
    ASAN_POISON_MEMORY_REGION(added->bytes, room);
    *to = (region){.block_size = to->block_size, .newest = added, .room = room};
}

void *region_take(region *from, size_t size) {
    size_t cost = region_cost(size);
    if (cost > from->room - from->used)
        add_block(from, MAX(cost, from->block_size));
    void *taken = from->newest->bytes + from->used;
    from->used += cost;
    ASAN_UNPOISON_MEMORY_REGION(taken, size);
    return taken;
}

void region_free(region *all) {
    for (region_block *block = all->newest, *older; block; block = older) {
        older = block->older;
        free(block);
    }
}
