/* The host's part of the Tribus kernel: JH's midstate, and the words that follow it. */
#include "kernels/hashes/aes.h"
#include "kernels/scan/scan.h"
#include "pow/hashes/jh.h"
#include "pow/words.h"

extern const char tribus_source[];

enum { JH_BLOCK = 64, JH_STATE_WORDS = 32, TAIL_WORDS = 3 };

static void prepare(const uint8_t *bytes, uint32_t job[JOB_WORDS]) {
    uint8_t midstate[4 * JH_STATE_WORDS];
    jh512_midstate(bytes, midstate);
    for (size_t i = 0; i < JH_STATE_WORDS; i++)
        job[i] = load_le32(midstate + 4 * i);
    for (size_t i = 0; i < TAIL_WORDS; i++)
        job[JH_STATE_WORDS + i] = load_le32(bytes + JH_BLOCK + 4 * i);
}

static const scan_algorithm tribus = {.source = tribus_source,
                                      .nonce_offset = JH_BLOCK + 4 * TAIL_WORDS,
                                      .prepare = prepare,
                                      .definitions = aes_definitions};

static void *open_tribus(const algorithm *alg, const opencl_context *c, uint64_t budget,
                         const solver_options *options, solver_progress *progress,
                         opencl_fault *fault) {
    (void)budget;
    return scan_open(&tribus, alg, c, options, progress, fault);
}

const solver_family tribus_family = {.name = "tribus", .open = open_tribus, SCAN_FAMILY};
