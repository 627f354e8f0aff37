/* BLAKE3 for a message of one chunk, which needs no tree. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { BLAKE3_MAX_INPUT = 1024 };

/* `size` must be at most BLAKE3_MAX_INPUT. */
void blake3(const uint8_t *bytes, size_t size, uint8_t digest[32]);

/* The chaining value after the first two blocks of a longer message. */
void blake3_midstate(const uint8_t bytes[128], uint32_t words[8]);
