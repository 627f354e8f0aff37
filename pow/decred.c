#include "pow/decred.h"

#include "pow/blake256.h"
#include "pow/blake3.h"
#include "pow/hashed.h"

static verify_result verify(const algorithm *alg, const uint8_t *input, size_t size,
                            const uint32_t *proof, void *scratch, checked *out) {
    (void)proof, (void)scratch;
    return hashed_verify(alg, alg->variant == DECRED_BLAKE3 ? blake3 : blake256, input, size, out);
}

static bool lay_out(const char *layout, const uint8_t *bytes, size_t size, header *out,
                    error *err) {
    return hashed_lay_out(DECRED_HEADER_SIZE, DECRED_NONCE_AT, layout, bytes, size, out, err);
}

#define DECRED(text, hash)                                                                         \
    {                                                                                              \
        .name = (text), .family = "decred", .unit = "H", .variant = (hash), .work_per_find = 1,    \
        .header_size = DECRED_HEADER_SIZE, .verify = verify, .lay_out = lay_out                    \
    }

const algorithm decred_algorithms[] = {
    DECRED("blake3-decred", DECRED_BLAKE3),
    DECRED("blake256-decred", DECRED_BLAKE256),
};
