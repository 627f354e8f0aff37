#include "kernels/cuckoo/seeders.h"

#include <math.h>

#include "common/memory.h"

/* The cheap room is filled first, and then the same part of the rest in every launch. */
static double share_of(seed_room own, seed_room all, double edges) {
    if (all.cheap >= edges)
        return own.cheap * edges / all.cheap;
    return own.cheap + (own.max - own.cheap) * fmin((edges - all.cheap) / (all.max - all.cheap), 1);
}

uint64_t seeders_assign(const geometry *g, kernel_id seed, launch *launches, size_t count) {
    seed_room all = {0, 0};
    for (size_t i = 0; i < count; i++) {
        const seed_room own = launch_room_for_seeds(&launches[i]);
        all = (seed_room){all.cheap + own.cheap, all.max + own.max};
    }
    const uint64_t group_edges = (uint64_t)g->threads * BLOCK_EDGES;
    double offered = 0;
    uint64_t seeded = 0;
    for (launch *own = launches; own < launches + count; own++) {
        const seed_room room = launch_room_for_seeds(own);
        if (room.max == 0)
            continue;
        offered += share_of(room, all, (double)g->edges);
        const uint64_t end = MIN(howmany((uint64_t)offered, group_edges) * group_edges, g->edges);
        const uint64_t edges = MIN(end - seeded, g->largest_launch);
        own->step.first_edge = (uint32_t)seeded;
        own->step.seeded_edges = (uint32_t)edges;
        own->step.seeders = howmany(edges / group_edges, (uint64_t)own->groups[1] * own->groups[2]);
        own->step.seeds_pairs = seed == SEED_PAIRS;
        seeded += edges;
    }
    return seeded;
}
