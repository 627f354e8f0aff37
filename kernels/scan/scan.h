/* The solver of every algorithm that tries one hash for each 32-bit nonce. An algorithm adds only
 * its kernel's source (see scan.cl), and a function that prepares a header for it. */
#pragma once

#include "kernels/family.h"
#include "kernels/scan/launch.h"

typedef struct {
    const char *source;
    uint16_t nonce_offset; /* little-endian; it must be the low field of a lease's nonce */
    void (*prepare)(const uint8_t *bytes, uint32_t job[JOB_WORDS]); /* whose nonce is 0 */
    const char *(*definitions)(const device *dev);                  /* or NULL */
} scan_algorithm;

void *scan_open(const scan_algorithm *kernel, const algorithm *alg, const opencl_context *c,
                const solver_options *options, solver_progress *progress, opencl_fault *fault);

uint64_t scan_min_memory(const algorithm *alg, const device *dev);
lease scan_known_answer(const algorithm *alg);
stream *scan_stream(void *state);
bool scan_advance(void *state, backlog *waiting, const solution_sink *sink, opencl_fault *fault);
void scan_abort(void *state, uint64_t lease_id);
void scan_close(void *state);

/* The members of a solver_family, but for its name and its open(). */
#define SCAN_FAMILY                                                                                \
    .least_memory = scan_min_memory, .known_answer = scan_known_answer, .stream_of = scan_stream,  \
    .advance = scan_advance, .abort = scan_abort, .close = scan_close
