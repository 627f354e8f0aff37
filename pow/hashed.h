/* What the algorithms share whose work is one hash of a header of fixed size. */
#pragma once

#include "pow/algorithm.h"

/* A `verify` whose score is the digest of the algorithm's `hash`, read little-endian. */
verify_result hashed_verify(const algorithm *alg, const uint8_t *input, size_t size,
                            const uint32_t *proof, void *scratch, checked *out);

/* A `lay_out` that takes the whole header, and counts in its little-endian 32-bit nonce. */
bool hashed_lay_out(size_t header_size, uint16_t nonce_at, const char *layout, const uint8_t *bytes,
                    size_t size, header *out, error *err);
