/* Skein-512-256, version 1.3: a state of 512 bits, set up for a digest of 256. */
#pragma once

#include <stddef.h>
#include <stdint.h>

void skein512_256(const uint8_t *bytes, size_t size, uint8_t digest[32]);
