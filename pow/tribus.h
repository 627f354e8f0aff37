/* Tribus: JH-512 of a Bitcoin-style header, then Keccak-512, then the first half of ECHO-512. */
#pragma once

#include "pow/algorithm.h"

enum { TRIBUS_NONCE_AT = 76, TRIBUS_HEADER_SIZE = 80 };

extern const algorithm tribus_algorithm;
