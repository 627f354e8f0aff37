/* The constants of BLAKE-256, for kernels and their hosts. It is compiled as C and as OpenCL C. */
#ifndef ROOKERY_KERNELS_HASHES_BLAKE256_H
#define ROOKERY_KERNELS_HASHES_BLAKE256_H

#ifdef __OPENCL_C_VERSION__
typedef ulong uint64_t;
#define SHARED INLINE
#else
#include <stdbool.h>
#include <stdint.h>
#define SHARED static inline
#endif

enum { DIFFERENT_ROUNDS = 10 };

SHARED uint32_t pi_word(int number) {
    const uint32_t pi[16] = {0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344, 0xa4093822, 0x299f31d0,
                             0x082efa98, 0xec4e6c89, 0x452821e6, 0x38d01377, 0xbe5466cf, 0x34e90c6c,
                             0xc0ac29b7, 0xc97c50dd, 0x3f84d5b5, 0xb5470917};
    return pi[number];
}

/* The word of the block that goes into that input. */
SHARED int word_for(int round, int input) {
    const uint64_t sigma[DIFFERENT_ROUNDS] = {
        0x0123456789abcdef, 0xea489fd61c02b753, 0xb8c052fdae367194, 0x7931dcbe265a40f8,
        0x905724afe1bc683d, 0x2c6a0b834d75fe19, 0xc51fed4a0763928b, 0xdb7ec13950f4862a,
        0x6fe9b308c2d714a5, 0xa2847615fb9e3cd0};
    return (int)(sigma[round] >> (60 - 4 * input) & 15);
}

#endif
