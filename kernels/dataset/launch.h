/* What the host and the dataset kernels both know. It is compiled as C and as OpenCL C. */
#ifndef ROOKERY_KERNELS_DATASET_LAUNCH_H
#define ROOKERY_KERNELS_DATASET_LAUNCH_H

#ifdef __OPENCL_C_VERSION__
typedef uint uint32_t;
typedef ulong uint64_t;
#else
#include <stdint.h>
#endif

enum { MAX_PARTS = 8, MAX_DATASET_SOLUTIONS = 127 };

/* For remainders without a division. */
typedef struct {
    uint32_t value, negated;
    uint32_t reciprocal; /* (2^32 - 1) / value */
} divisor;

/* Rows to build, all in one of a dataset's buffers. */
typedef struct {
    uint32_t first, count;
    uint32_t first_in_part; /* where the first of them lies in that buffer, in rows */
    uint32_t epoch_number, row_size, parents;
    divisor cache_items;
} dataset_slice;

typedef struct {
    uint64_t first;     /* nonce */
    uint64_t target;    /* its top 64 bits */
    uint32_t header[8]; /* the header hash, as little-endian words */
    uint32_t count;     /* of nonces */
    uint32_t height;
    divisor rows;
    uint32_t part_bits;  /* each buffer but the last holds 2^part_bits rows */
    uint32_t counted;    /* the results' `count` before this launch */
    uint32_t one;        /* 1, which the compiler cannot see */
    dataset_slice ahead; /* of the next epoch's dataset, for a search that builds it on the side */
} dataset_launch;

typedef struct {
    uint64_t nonce;
    uint64_t score; /* its top 64 bits */
    uint32_t mix[8];
} dataset_solution;

/* The count is never cleared, which saves a command. */
typedef struct {
    uint32_t count, unused;
    dataset_solution solutions[MAX_DATASET_SOLUTIONS];
} dataset_results;

#endif
