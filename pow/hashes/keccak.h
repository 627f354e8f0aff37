/* Keccak with the padding of the SHA-3 competition, and SHA-3 itself, which pads otherwise. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { KECCAK_LANES = 25 };

void keccak256(const uint8_t *bytes, size_t size, uint8_t digest[32]);
void keccak512(const uint8_t *bytes, size_t size, uint8_t digest[64]);
void sha3_256(const uint8_t *bytes, size_t size, uint8_t digest[32]);

/* The whole state that keccak256() takes its digest from. */
void keccak256_state(const uint8_t *bytes, size_t size, uint64_t state[KECCAK_LANES]);

/* Keccak-f[1600]. */
void keccak_permute(uint64_t state[KECCAK_LANES]);

/* Keccak-f[800]. */
void keccak_permute800(uint32_t state[KECCAK_LANES]);
