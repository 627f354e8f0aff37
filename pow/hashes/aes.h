/* The parts of AES that ECHO, Groestl and CryptoNight are built from. */
#pragma once

#include <stdint.h>

extern const uint8_t aes_sbox[256];

/* Multiplies each byte by 2 in AES's field. */
static inline uint32_t aes_twice(uint32_t bytes) {
    return (bytes & 0x7f7f7f7f) << 1 ^ (bytes >> 7 & 0x01010101) * 0x1b;
}
