#include "kernels/cuckoo/geometry.h"

#include "common/memory.h"
#include "kernels/cuckoo/step.h"

/* Exact buckets store a node in 16 bits. With fewer than 2^11 nodes, tiles would be mostly empty.
 */
static const unsigned MAX_NODE_BITS = 16;
static const unsigned MIN_NODE_BITS = 11;
/* Enough fine buckets that a batch of them fills a large GPU. */
static const unsigned WANTED_BUCKET_BITS = 12;
/* A plan of several passes needs a few to choose among. */
static const unsigned MIN_COARSE_BITS = 3;
/* Records, whose nodes fill a 32-byte sector. */
static const unsigned WANTED_BIN = 16;
static const unsigned GPU_THREADS = 256;
static const unsigned CPU_THREADS = 64;
static const unsigned MAX_ITEMS = 16;
static const unsigned MIN_ITEMS = 8;
/* A launch cannot be stopped for a new block, so it takes no more records than a few milliseconds'
 * worth. The scratch buffer's positions must also fit in 32 bits. */
static const unsigned LAUNCH_PER_UNIT = 1 << 23;
static const unsigned MAX_LAUNCH = 1 << 30;

/* A tile and its bookkeeping (tile.cl), and an exact bucket's marks (exact.cl) or a piece of two
 * bitmaps (seed.cl). */
static uint32_t local_memory_needed(const geometry *g) {
    unsigned mark_bits = g->edge_bits - g->coarse_bits - g->fine_bits + (g->kind == CUCKAROO);
    return g->threads * g->items * 8 + g->max_buckets * 16 + 64 +
           MAX((1U << mark_bits) / 8, 2 * g->threads * BLOCK_EDGES / 8);
}

static bool fits(const geometry *g, const device *dev) {
    return g->threads <= dev->largest_group && local_memory_needed(g) <= dev->local_memory;
}

/* Fewer coarse buckets make a trim's runs longer. So the fine ones take a bit from them, where the
 * tile still has room for bins of whole sectors (bins.cl). */
static void cut_for_tile(geometry *g, uint32_t threads, uint32_t items) {
    g->threads = threads;
    g->items = items;
    g->tile = threads * items;
    g->margin = g->tile * 8;

    /* Cuckaroo takes two marks for a node. */
    const unsigned node_bits = MIN(MAX(g->edge_bits - WANTED_BUCKET_BITS, MIN_NODE_BITS),
                                   MAX_NODE_BITS - (g->kind == CUCKAROO));
    const unsigned bits = g->edge_bits - node_bits;
    g->fine_bits = bits / 2;
    if (bits - g->fine_bits > MIN_COARSE_BITS && g->tile >> (g->fine_bits + 1) >= WANTED_BIN)
        g->fine_bits++;
    g->coarse_bits = bits - g->fine_bits;
    g->coarse = 1U << g->coarse_bits;
    g->fine = 1U << g->fine_bits;
    g->max_buckets = MAX(g->coarse, g->fine);
}

static bool wants_smaller_tile(const geometry *g, const device *dev) {
    return dev->kind == DEVICE_CPU || !fits(g, dev);
}

geometry geometry_choose(const algorithm *alg, const device *dev) {
    geometry g = {.kind = cuckoo_kind_of(alg),
                  .edge_bits = alg->variant,
                  .edges = UINT64_C(1) << alg->variant,
                  .compute_units = MAX(dev->compute_units, 1),
                  .largest_buffer = dev->largest_buffer};

    /* A work-item looks after one bucket at most. */
    cut_for_tile(&g, GPU_THREADS, MAX_ITEMS);
    if (wants_smaller_tile(&g, dev))
        cut_for_tile(&g, GPU_THREADS, MIN_ITEMS);
    while (wants_smaller_tile(&g, dev) && g.threads > MAX(g.max_buckets, CPU_THREADS))
        cut_for_tile(&g, g.threads / 2, g.items);
    g.largest_launch = MIN(g.edges, MAX_LAUNCH);
    while (g.largest_launch > (uint64_t)g.compute_units * LAUNCH_PER_UNIT)
        g.largest_launch /= 2;
    /* On an H100, about where one more pair of rounds costs what it saves the walk. */
    g.rounds = 2 * (g.edge_bits * 5 / 4 - 13);
    return g;
}

void geometry_adjust(geometry *g, uint32_t items, unsigned rounds) {
    if (items > 0 && items < MAX_ITEMS)
        cut_for_tile(g, g->threads, MIN_ITEMS);
    if (rounds > 0)
        g->rounds = rounds + rounds % 2;
}

bool geometry_check(const geometry *g, const device *dev, error *err) {
    return fits(g, dev) ||
           FAIL(err, "work-groups of %u and %u bytes of local memory, and the GPU has %u and %u",
                g->threads, local_memory_needed(g), dev->largest_group, dev->local_memory);
}

char *geometry_build_options(const geometry *g, bool for_nvidia) {
    return must_format("-DCUCKAROO=%d -DEDGE_BITS=%u -DCOARSE_BITS=%u -DFINE_BITS=%u -DTHREADS=%u "
                       "-DITEMS=%u%s",
                       g->kind == CUCKAROO, g->edge_bits, g->coarse_bits, g->fine_bits, g->threads,
                       g->items, for_nvidia ? " -cl-nv-maxrregcount=64" : "");
}
