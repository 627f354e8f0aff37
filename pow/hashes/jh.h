/* JH, as in the last round of the SHA-3 competition: 42 rounds. */
#pragma once

#include <stddef.h>
#include <stdint.h>

void jh256(const uint8_t *bytes, size_t size, uint8_t digest[32]);
void jh512(const uint8_t *bytes, size_t size, uint8_t digest[64]);

/* The state after the first block of a message to JH-512. */
void jh512_midstate(const uint8_t block[64], uint8_t state[128]);
