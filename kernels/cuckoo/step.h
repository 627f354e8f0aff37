/* What the Cuckoo solver's host code and kernels both know: one launch's parameters, and the
 * report on a graph. It is compiled as C and as OpenCL C. */
#ifndef ROOKERY_KERNELS_CUCKOO_STEP_H
#define ROOKERY_KERNELS_CUCKOO_STEP_H

#ifdef __OPENCL_C_VERSION__
typedef uint uint32_t;
#else
#include <stdint.h>
#endif

enum {
    ARENA_BUFFERS = 16,  /* the arena is cut up, since many drivers cap a buffer at 4 GB */
    PLACE_UNIT = 256,    /* segments begin at multiples of this many bytes */
    PLACE_BITS = 28,     /* a place is a buffer's number above this many bits of units */
    CHUNK = 4,           /* records that a work-item loads at once from an exact bucket */
    BLOCK_EDGES = 64,    /* edges that one work-item seeds; also Cuckaroo's chain of hashes */
    MAX_SUSPECTS = 1024, /* edges of one graph that can reach the host */
};

/* The records that one batch of a round left for one coarse bucket. */
typedef struct {
    uint32_t place;
    uint32_t capacity; /* in records */
} segment;

/* The edges that a pass of seeding hashes (seed.cl). */
typedef enum { LIVING_EDGES, DUE_EDGES, DEFERRED_EDGES } pending_edges;

/* Segments are numbered in rows, with a column for each coarse bucket. A segment's number is also
 * that of its counter; the fine buckets' counters follow those of the last segment. */
typedef struct {
    uint32_t side;          /* 0 for U and 1 for V: the end that this round tests */
    uint32_t salt;          /* odd, and different in each round */
    uint32_t first_edge;    /* of those to hash */
    uint32_t first_column;  /* of the coarse buckets to seed or to read */
    uint32_t columns;       /* how many of them */
    uint32_t source;        /* the first segment of the first row to read */
    uint32_t sink;          /* the first segment of the row to fill */
    uint32_t fine_count;    /* fine buckets to a coarse one */
    uint32_t capacity;      /* records of a fine bucket; edges of the walk, or to recover */
    uint32_t fine_counters; /* the number of the first fine bucket's counter */
    uint32_t second_array;  /* where the scratch buffer's second array begins, in PLACE_UNITs */
    uint32_t chunks;        /* that a work-item reads to fill a tile with survivors */
    uint32_t slots;         /* of the walk's table, on each side */
    uint32_t share;         /* records of a segment for each work-group that fills bins */
    uint32_t done_bitmap;   /* the place of a bit for each edge that later passes skip; or 0 */
    uint32_t deferred_from; /* the column that follows the next pass; 0 without the dead bitmap */
    uint32_t pending;       /* which edges a pass hashes, as a pending_edges */
    uint32_t keeps_all;     /* whether all of those belong to its columns */
    uint32_t seeders;       /* work-groups at the start of dimension 0 that seed the next graph */
    uint32_t seeded_edges;  /* by all of those, from first_edge */
    uint32_t seeds_pairs;   /* whether they file pairs, not indices */
} step_parameters;

typedef struct {
    uint32_t index;
    uint32_t nodes[2];
} graph_edge;

typedef struct {
    uint32_t overflows;     /* records that found their bucket full, in all graphs so far */
    uint32_t survivors;     /* of the last round */
    uint32_t suspect_count; /* survivors that lie on a closed walk of 42 steps */
    uint32_t edge_count;    /* edges of the graph that join the same nodes as a suspect */
    graph_edge edges[MAX_SUSPECTS];
    uint32_t suspects[MAX_SUSPECTS][2];
} graph_report;

#endif
