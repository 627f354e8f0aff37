/* The hashing blob of a CryptoNote block: the header of CryptoNight and of AstroBWT. */
#pragma once

#include "pow/algorithm.h"

enum { BLOB_PARENT_AT = 7, BLOB_PARENT_SIZE = 32, BLOB_NONCE_AT = 39 };
enum { MIN_BLOB_SIZE = 43, TYPICAL_BLOB_SIZE = 76, MAX_BLOB_SIZE = 407 };

bool blob_size_fits(size_t size);

/* A `lay_out` that counts in the blob's little-endian 32-bit nonce. */
bool blob_lay_out(const char *layout, const uint8_t *bytes, size_t size, header *out, error *err);
