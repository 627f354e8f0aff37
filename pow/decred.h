/* Decred: one hash of the block header. It has been BLAKE3 since mainnet height 794,368, and was
 * BLAKE-256 before. A miner changes only the time, the nonce and the extra data, all of which lie
 * in the third block of 64 bytes. */
#pragma once

#include "pow/algorithm.h"

enum {
    DECRED_HEIGHT_AT = 128,
    DECRED_TIME_AT = 136,
    DECRED_NONCE_AT = 140,
    DECRED_EXTRA_AT = 144,
    DECRED_EXTRA_SIZE = 32,
    DECRED_HEADER_SIZE = 180,
};

/* The algorithms' `variant`. */
enum { DECRED_BLAKE3 = 3, DECRED_BLAKE256 = 256 };

extern const algorithm decred_algorithms[2];
