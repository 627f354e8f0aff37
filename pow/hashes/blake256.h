/* BLAKE-256, the SHA-3 finalist: 14 rounds, no salt. */
#pragma once

#include <stddef.h>
#include <stdint.h>

void blake256(const uint8_t *bytes, size_t size, uint8_t digest[32]);

/* The chaining value after the first two blocks of a message. */
void blake256_midstate(const uint8_t bytes[128], uint32_t words[8]);
