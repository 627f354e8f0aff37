/* The host's part of the Decred kernels: all that does not depend on the nonce. */
#include <string.h>

#include "kernels/decred/inputs.h"
#include "kernels/scan/scan.h"
#include "pow/decred.h"
#include "pow/hashes/blake256.h"
#include "pow/hashes/blake3.h"
#include "pow/words.h"

extern const char blake3_source[], blake256_source[];

enum {
    MIDSTATE_BYTES = 128,
    NONCE_OFFSET = MIDSTATE_BYTES + 4 * NONCE_WORD,
    BLAKE3_LAST_BLOCK = 0x0a,
};

/* The first round's columns, but for the half of a G that takes the nonce. */
static void mix_columns(uint32_t state[16], const uint32_t inputs[8]) {
    for (size_t i = 0; i < 8; i++) {
        uint32_t *column = state + i / 2;
        if (i == NONCE_WORD)
            continue;
        column[0] += column[4] + inputs[i];
        column[12] = rotate_right32(column[12] ^ column[0], i % 2 ? 8 : 16);
        column[8] += column[12];
        column[4] = rotate_right32(column[4] ^ column[8], i % 2 ? 7 : 12);
    }
}

static void prepare_blake3(const uint8_t *bytes, uint32_t job[JOB_WORDS]) {
    static const uint32_t lower[8] = {0x6a09e667, 0xbb67ae85, 0x3c6ef372,     0xa54ff53a,
                                      0,          0,          4 * TAIL_WORDS, BLAKE3_LAST_BLOCK};
    blake3_midstate(bytes, job);
    memcpy(job + 8, lower, sizeof lower);
    for (size_t i = 0; i < TAIL_WORDS; i++)
        job[16 + i] = load_le32(bytes + MIDSTATE_BYTES + 4 * i);
    mix_columns(job, job + 16);
}

static uint32_t blake256_input(const uint8_t *bytes, int round, int input) {
    const int word = word_for(round, input);
    const uint32_t own = is_in_job(word) ? load_be32(bytes + MIDSTATE_BYTES + 4 * word) : 0;
    return own ^ fixed_input(round, input);
}

static void prepare_blake256(const uint8_t *bytes, uint32_t job[JOB_WORDS]) {
    blake256_midstate(bytes, job);
    uint32_t *next = job + 16;
    for (int i = 0; i < 16 * DIFFERENT_ROUNDS; i++) {
        if (is_in_job(word_for(i / 16, i % 16)))
            *next++ = blake256_input(bytes, i / 16, i % 16);
    }
    *next = job[7];
    uint32_t first_inputs[8];
    for (int i = 0; i < 8; i++) {
        job[8 + i] = pi_word(i) ^ (i == 4 || i == 5 ? HEADER_BITS : 0);
        first_inputs[i] = blake256_input(bytes, 0, i);
    }
    mix_columns(job, first_inputs);
}

static const scan_algorithm blake3_kernel = {
    .source = blake3_source, .nonce_offset = NONCE_OFFSET, .prepare = prepare_blake3};
static const scan_algorithm blake256_kernel = {
    .source = blake256_source, .nonce_offset = NONCE_OFFSET, .prepare = prepare_blake256};

static void *open_decred(const algorithm *alg, const opencl_context *c, uint64_t budget,
                         const solver_options *options, solver_progress *progress,
                         opencl_fault *fault) {
    (void)budget;
    return scan_open(alg->variant == DECRED_BLAKE3 ? &blake3_kernel : &blake256_kernel, alg, c,
                     options, progress, fault);
}

const solver_family decred_family = {.name = "decred", .open = open_decred, SCAN_FAMILY};
