/* What every kernel of a batch is given, and what the batch gives back. It is compiled as C and as
 * OpenCL C. */
#ifndef ROOKERY_KERNELS_BATCH_SHAPES_H
#define ROOKERY_KERNELS_BATCH_SHAPES_H

#ifdef __OPENCL_C_VERSION__
typedef uint uint32_t;
#else
#include <stdint.h>
#endif

enum { INPUT_WORDS = 128, NONCE_BYTES = 8 };

typedef struct {
    uint32_t words[INPUT_WORDS]; /* the header */
    uint32_t size;
    uint32_t nonce_width;
    uint32_t nonce_places[NONCE_BYTES]; /* of its bytes in the header, the lowest first */
    uint32_t first_low, first_high;     /* the batch's first nonce */
} batch_input;

typedef struct {
    uint32_t digest[8];
    uint32_t number;      /* its nonce less the first */
    uint32_t size, place; /* of its data, where hashes differ in that */
    uint32_t unused;
} batch_hash;

/* The finished hashes follow this, in any order. */
typedef struct {
    uint32_t count; /* may be more than there is room for */
    uint32_t overflows;
    uint32_t taken; /* of the room for the hashes' data */
    uint32_t unused;
} batch_report;

#endif
