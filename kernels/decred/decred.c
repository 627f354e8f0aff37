/* The host's part of the Decred kernels: all that does not depend on the nonce. */
#include <string.h>

#include "kernels/scan/scan.h"
#include "pow/blake256.h"
#include "pow/blake3.h"

extern const char blake3_source[], blake256_source[];

enum {
    MIDSTATE_BYTES = 128,
    TAIL_WORDS = 13,
    NONCE_WORD = 3,
    NONCE_OFFSET = MIDSTATE_BYTES + 4 * NONCE_WORD,
    HEADER_BITS = 8 * (MIDSTATE_BYTES + 4 * TAIL_WORDS),
    BLAKE3_LAST_BLOCK = 0x0a,
};

static uint32_t turn_right(uint32_t word, unsigned bits) {
    return word >> bits | word << (32 - bits);
}

/* The first round's columns, but for the half of a G that takes the nonce. The job holds the state,
 * and then that round's inputs. */
static void mix_columns(uint32_t job[JOB_WORDS]) {
    for (size_t i = 0; i < 8; i++) {
        uint32_t *column = job + i / 2;
        if (i == NONCE_WORD)
            continue;
        column[0] += column[4] + job[16 + i];
        column[12] = turn_right(column[12] ^ column[0], i % 2 ? 8 : 16);
        column[8] += column[12];
        column[4] = turn_right(column[4] ^ column[8], i % 2 ? 7 : 12);
    }
}

static void prepare_blake3(const uint8_t *bytes, uint32_t job[JOB_WORDS]) {
    static const uint32_t lower[8] = {0x6a09e667, 0xbb67ae85, 0x3c6ef372,     0xa54ff53a,
                                      0,          0,          4 * TAIL_WORDS, BLAKE3_LAST_BLOCK};
    blake3_midstate(bytes, job);
    memcpy(job + 8, lower, sizeof lower);
    for (size_t i = 0; i < TAIL_WORDS; i++)
        job[16 + i] = scan_word(bytes + MIDSTATE_BYTES, i);
    mix_columns(job);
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
    job[16 + 160] = job[7];
    memcpy(job + 8, pi, 8 * sizeof *pi);
    job[12] ^= HEADER_BITS;
    job[13] ^= HEADER_BITS;
    uint32_t m[16] = {[TAIL_WORDS] = 0x80000001, 0, HEADER_BITS};
    for (size_t i = 0; i < TAIL_WORDS; i++)
        m[i] = __builtin_bswap32(scan_word(bytes + MIDSTATE_BYTES, i));
    for (size_t i = 0; i < 160; i++)
        job[16 + i] = m[word_for(i / 16, i % 16)] ^ pi[word_for(i / 16, (i % 16) ^ 1)];
    mix_columns(job);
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
