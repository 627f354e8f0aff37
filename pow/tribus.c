#include "pow/tribus.h"

#include <string.h>

#include "pow/hashed.h"
#include "pow/hashes/echo.h"
#include "pow/hashes/jh.h"
#include "pow/hashes/keccak.h"

static void tribus(const uint8_t *bytes, size_t size, uint8_t digest[32]) {
    uint8_t stages[3][64];
    jh512(bytes, size, stages[0]);
    keccak512(stages[0], sizeof stages[0], stages[1]);
    echo512(stages[1], sizeof stages[1], stages[2]);
    memcpy(digest, stages[2], 32);
}

static bool lay_out(const char *layout, const uint8_t *bytes, size_t size, header *out,
                    error *err) {
    return hashed_lay_out(TRIBUS_HEADER_SIZE, TRIBUS_NONCE_AT, layout, bytes, size, out, err);
}

const algorithm tribus_algorithm = {
    .name = "tribus",
    .family = "tribus",
    .unit = "H",
    .work_per_solution = 1,
    .header_size = TRIBUS_HEADER_SIZE,
    .fast_gpu_rate = 400e6,
    .hash = tribus,
    .verify = hashed_verify,
    .lay_out = lay_out,
};
