/* The host's part of the Decred kernels: the midstate, and the last block's words. */
#include "kernels/scan/scan.h"
#include "pow/blake256.h"
#include "pow/blake3.h"

extern const char blake3_source[], blake256_source[];

enum { MIDSTATE_BYTES = 128, TAIL_WORDS = 13, NONCE_OFFSET = 140 };

static void prepare_blake3(const uint8_t *bytes, uint32_t job[JOB_WORDS]) {
    blake3_midstate(bytes, job);
    for (size_t i = 0; i < TAIL_WORDS; i++)
        job[8 + i] = scan_word(bytes + MIDSTATE_BYTES, i);
}

/* Hex digit i, from the left, is the word that is input i of that round. */
static const uint64_t sigma[10] = {0x0123456789abcdef, 0xea489fd61c02b753, 0xb8c052fdae367194,
                                   0x7931dcbe265a40f8, 0x905724afe1bc683d, 0x2c6a0b834d75fe19,
                                   0xc51fed4a0763928b, 0xdb7ec13950f4862a, 0x6fe9b308c2d714a5,
                                   0xa2847615fb9e3cd0};

static const uint32_t pi[16] = {
    0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344, 0xa4093822, 0x299f31d0, 0x082efa98, 0xec4e6c89,
    0x452821e6, 0x38d01377, 0xbe5466cf, 0x34e90c6c, 0xc0ac29b7, 0xc97c50dd, 0x3f84d5b5, 0xb5470917};

static size_t word_for(size_t round, size_t input) {
    return sigma[round] >> (60 - 4 * input) & 15;
}

static void prepare_blake256(const uint8_t *bytes, uint32_t job[JOB_WORDS]) {
    blake256_midstate(bytes, job);
    uint32_t m[16] = {[TAIL_WORDS] = 0x80000001, 0, 8 * (MIDSTATE_BYTES + 4 * TAIL_WORDS)};
    for (size_t i = 0; i < TAIL_WORDS; i++)
        m[i] = __builtin_bswap32(scan_word(bytes + MIDSTATE_BYTES, i));
    for (size_t i = 0; i < 160; i++)
        job[8 + i] = m[word_for(i / 16, i % 16)] ^ pi[word_for(i / 16, (i % 16) ^ 1)];
}

static const scan_algorithm blake3_kernel = {
    .source = blake3_source, .nonce_offset = NONCE_OFFSET, .prepare = prepare_blake3};
static const scan_algorithm blake256_kernel = {
    .source = blake256_source, .nonce_offset = NONCE_OFFSET, .prepare = prepare_blake256};

static void *open_decred(const algorithm *alg, const opencl_context *c, uint64_t budget,
                         const solver_options *options, solver_progress *progress,
                         opencl_fault *fault) {
    (void)budget;
    return scan_open(alg->variant == 3 ? &blake3_kernel : &blake256_kernel, alg, c, options,
                     progress, fault);
}

const solver_family decred_family = {.name = "decred", .open = open_decred, SCAN_FAMILY};
