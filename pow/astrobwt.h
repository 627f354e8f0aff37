/* AstroBWT, version 1. Each of two stages expands a key into a text with Salsa20, and takes the
 * SHA3-256 of the text's Burrows-Wheeler transform as the next key. */
#pragma once

#include "pow/blob.h"

enum {
    ASTROBWT_FIRST_SIZE = 147253, /* of the first text, and the least of the second */
    ASTROBWT_SIZE_MASK = 0xfffff, /* takes what the second has more from its key */
    ASTROBWT_MAX_TEXT = ASTROBWT_FIRST_SIZE + ASTROBWT_SIZE_MASK,
};

extern const algorithm astrobwt_algorithm;

/* In both, `scratch` has the algorithm's `scratch_size`. */

/* The size of the second text, by which a solver may skip a nonce. Costs a fifth of a hash. */
size_t astrobwt_second_size(const uint8_t *bytes, size_t size, void *scratch);

/* The `size` + 1 bytes of the transform of up to ASTROBWT_MAX_TEXT bytes, which lie in
 * `scratch`. It is exact for any text, and quick for a random one. */
const uint8_t *astrobwt_transform(const uint8_t *text, size_t size, void *scratch);
