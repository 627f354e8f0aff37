/* What BLAKE-256 and BLAKE3 share: the initial value and the round. */
#pragma once

#include <stdint.h>

enum { BLAKE_BLOCK = 64 };

extern const uint32_t blake_iv[8];

/* Mixes the columns of the 4 x 4 state, then its diagonals, taking two inputs for each. */
void blake_round(uint32_t state[16], const uint32_t inputs[16]);
