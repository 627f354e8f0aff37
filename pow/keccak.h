/* Keccak-512 with the padding of the SHA-3 competition, which is not that of SHA3-512. */
#pragma once

#include <stddef.h>
#include <stdint.h>

void keccak512(const uint8_t *bytes, size_t size, uint8_t digest[64]);
