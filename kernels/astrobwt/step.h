/* What AstroBWT's host code and kernels both know. It is compiled as C and as OpenCL C. */
#ifndef ROOKERY_KERNELS_ASTROBWT_STEP_H
#define ROOKERY_KERNELS_ASTROBWT_STEP_H

#ifndef __OPENCL_C_VERSION__
#include "kernels/batch/shapes.h"
#endif

enum {
    FIRST_SIZE = 147253, /* bytes of text in the first stage */
    SIZE_CHOICES = 1 << 20,
    MAX_SIZE = FIRST_SIZE + SIZE_CHOICES - 1,

    BLOCK_BYTES = 136, /* of SHA-3. A transform takes whole blocks, and its place counts them */
    SPONGE_BYTES = 200,

    THREADS = 256,
    BUCKET_ROOM = 12 * THREADS,
    BUCKET_MEAN = 2700, /* seven standard deviations below the room */
    MAX_BUCKETS = 512,  /* of one text; the largest needs 443 */

    /* The zeros before a text, which hold the terminator, and at least so many after it. */
    TEXT_MARGIN = 64,
    SALSA_BYTES = 64,
};

typedef struct {
    uint32_t second;       /* whether it is the second stage */
    uint32_t hashes;       /* that the stage has at most */
    uint32_t first, count; /* the hashes to sort, or the blocks to absorb */
    uint32_t text_stride;  /* the room that each sorted hash has, in bytes of text */
    uint32_t buckets;      /* and in buckets */
    uint32_t limit;        /* the largest size that the filter keeps */
    uint32_t room;         /* for transforms, in blocks */
} sort_step;

#endif
