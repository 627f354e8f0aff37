/* How a graph is cut into buckets and tiles on one device. The kernels are built for it. */
#pragma once

#include "kernels/opencl/device.h"
#include "pow/cuckoo.h"

typedef struct {
    cuckoo_kind kind;
    unsigned edge_bits, coarse_bits, fine_bits;
    uint32_t threads, items; /* work-items to a group, and records of a tile to each */
    uint32_t coarse, fine;   /* coarse buckets, and exact fine ones to each */
    uint32_t max_buckets;    /* of one sort: the greater of those */
    uint32_t tile;           /* records */
    uint32_t margin;         /* unused bytes at the start of each buffer */
    uint64_t edges;
    unsigned rounds; /* of trimming; even, so that the survivors are filed by U */

    uint32_t compute_units;
    uint64_t largest_buffer;
    uint64_t largest_launch; /* in records: a power of two, and at most the edges */
} geometry;

geometry geometry_choose(const algorithm *alg, const device *dev);

/* Takes at most that many records to a work-item, and about that many rounds. 0 changes nothing. */
void geometry_adjust(geometry *g, uint32_t items, unsigned rounds);

/* Whether the device's work-groups and local memory are large enough. */
bool geometry_check(const geometry *g, const device *dev, error *err);

/* The compiler's options, for the caller to free. */
char *geometry_build_options(const geometry *g, bool for_nvidia);
