/* CryptoNight: AES fills a scratchpad of 2 MiB, a loop rewrites it at places that depend on one
 * another, AES folds it up, and one of four SHA-3 finalists ends the hash. */
#pragma once

#include "pow/blob.h"

/* An algorithm's `variant`, and its place in `cryptonight_algorithms`. */
typedef enum { CRYPTONIGHT_0, CRYPTONIGHT_1, CRYPTONIGHT_2, CRYPTONIGHT_HALF } cryptonight_variant;

enum { CRYPTONIGHT_SCRATCHPAD = 2 << 20 };

extern const algorithm cryptonight_algorithms[4];

/* Whether this processor has AES instructions that the hash can use. */
bool cryptonight_has_aes(void);

/* `scratchpad` is aligned to 16 bytes. CRYPTONIGHT_1 needs MIN_BLOB_SIZE bytes or more.
 * `hardware_aes` asks for the AES instructions, and without them the portable code runs. */
void cryptonight(cryptonight_variant variant, bool hardware_aes, const uint8_t *bytes, size_t size,
                 void *scratchpad, uint8_t digest[32]);

/* What variant 2 takes a square root for: floor(2 * sqrt(2^64 + n)) - 2^33, exactly. */
uint64_t cryptonight_root(uint64_t n);
