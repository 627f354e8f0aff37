#include "pow/hashed.h"

#include <string.h>

verify_result hashed_verify(const algorithm *alg, const uint8_t *input, size_t size,
                            const uint32_t *proof, void *scratch, checked *out) {
    (void)proof, (void)scratch;
    if (size != alg->header_size)
        return VERIFY_HEADER_SIZE;
    alg->hash(input, size, out->digest);
    out->score = u256_from_little_endian(out->digest);
    return VERIFY_OK;
}

bool hashed_lay_out(size_t header_size, uint16_t nonce_at, const char *layout, const uint8_t *bytes,
                    size_t size, header *out, error *err) {
    if (layout)
        return FAIL(err, "this algorithm has one layout, so leave out the layout \"%s\"", layout);
    if (size != header_size)
        return FAIL(err, "the header has %zu bytes, and must have %zu", size, header_size);
    *out = (header){.size = (uint16_t)size, .nonce = {{.offset = nonce_at, .width = 4}}};
    memcpy(out->bytes, bytes, size);
    return true;
}
