#include "pow/decred.h"

#include "pow/hashed.h"
#include "pow/hashes/blake256.h"
#include "pow/hashes/blake3.h"

_Static_assert(+MAX_HASH_INPUT <= +BLAKE3_MAX_INPUT, "`hash` takes that much");

static bool lay_out(const char *layout, const uint8_t *bytes, size_t size, header *out,
                    error *err) {
    return hashed_lay_out(DECRED_HEADER_SIZE, DECRED_NONCE_AT, layout, bytes, size, out, err);
}

#define DECRED(text, number, function, rate)                                                       \
    {                                                                                              \
        .name = (text), .family = "decred", .unit = "H", .variant = (number),                      \
        .work_per_solution = 1, .header_size = DECRED_HEADER_SIZE, .fast_gpu_rate = (rate),        \
        .hash = (function), .verify = hashed_verify, .lay_out = lay_out                            \
    }

const algorithm decred_algorithms[] = {
    DECRED("blake3-decred", DECRED_BLAKE3, blake3, 40e9),
    DECRED("blake256-decred", DECRED_BLAKE256, blake256, 20e9),
};
