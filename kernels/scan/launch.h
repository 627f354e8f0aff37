/* What the host and the hash kernels both know. It is compiled as C and as OpenCL C. */
#ifndef ROOKERY_KERNELS_SCAN_LAUNCH_H
#define ROOKERY_KERNELS_SCAN_LAUNCH_H

#ifdef __OPENCL_C_VERSION__
typedef uint uint32_t;
#else
#include <stdint.h>
#endif

enum { JOB_WORDS = 137, MAX_CANDIDATES = 254 };

typedef struct {
    uint32_t job[JOB_WORDS]; /* what the algorithm's host code makes of the header */
    uint32_t first, count;   /* nonces */
    uint32_t target;         /* its top 32 bits */
    uint32_t parity;         /* of the launch's number */
    uint32_t one;            /* 1, which the compiler cannot see */
} scan_launch;

/* A launch counts in one counter and clears the other for the next, which saves a command. */
typedef struct {
    uint32_t counts[2];
    uint32_t nonces[MAX_CANDIDATES];
} scan_results;

#endif
