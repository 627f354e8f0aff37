/* The inputs of BLAKE-256's rounds over a header's last block, as the host and the kernel both know
 * them. It is compiled as C and as OpenCL C. */
#ifndef ROOKERY_KERNELS_DECRED_INPUTS_H
#define ROOKERY_KERNELS_DECRED_INPUTS_H

#ifndef __OPENCL_C_VERSION__
#include "kernels/hashes/blake256.h"
#endif

enum { TAIL_WORDS = 13, NONCE_WORD = 3, HEADER_BITS = 8 * 180 };

/* Each round has this many inputs that only the host knows, and the job has them in order. */
enum { JOB_INPUTS = TAIL_WORDS - 1 };

SHARED bool is_in_job(int word) {
    return word < TAIL_WORDS && word != NONCE_WORD;
}

/* The input where the header's word is 0. Past the header, the block is padding. */
SHARED uint32_t fixed_input(int round, int input) {
    const int word = word_for(round, input);
    const uint32_t padding = word == TAIL_WORDS ? 0x80000001 : word == 15 ? HEADER_BITS : 0;
    return padding ^ pi_word(word_for(round, input ^ 1));
}

#endif
