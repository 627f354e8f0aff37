/* Groestl-256, as in the last round of the SHA-3 competition. */
#pragma once

#include <stddef.h>
#include <stdint.h>

void groestl256(const uint8_t *bytes, size_t size, uint8_t digest[32]);
