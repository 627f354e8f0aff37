/* What CryptoNight's host code and kernels both know. It is compiled as C and as OpenCL C. */
#ifndef ROOKERY_KERNELS_CRYPTONIGHT_STEP_H
#define ROOKERY_KERNELS_CRYPTONIGHT_STEP_H

#ifndef __OPENCL_C_VERSION__
#include "kernels/batch/shapes.h"
#endif

enum {
    PAD_BYTES = 1 << 21,
    ROW_CELLS = 8, /* of 16 bytes */
    PAD_ROWS = PAD_BYTES / 16 / ROW_CELLS,
    PAD_BUFFERS = 16, /* since many drivers cap a buffer at 4 GB */
    STATE_BYTES = 512 /* the room for what a hash keeps between launches */
};

typedef struct {
    uint32_t hashes;
    uint32_t pads_per_buffer;
    uint32_t first, count; /* rows, or turns of the loop */
    uint32_t unused[4];
} pad_step;

#endif
