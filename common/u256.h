/* Targets and scores. A score wins when it is at most the target. */
#pragma once

#include <stdint.h>

#include "common/error.h"

/* Most significant byte first, as on the wire and in the ledger. */
typedef struct {
    uint8_t bytes[32];
} u256;

enum { U256_TEXT_SIZE = 65 };

/* 2^256 - 1: the target that every score meets. */
u256 u256_max(void);

u256 u256_from_little_endian(const uint8_t bytes[32]);

/* Negative, zero or positive as `a` is below, equal to or above `b`. */
int u256_compare(const u256 *a, const u256 *b);

/* Reads exactly 64 hex digits. The message is worded as hex_decode()'s. */
bool u256_parse(const char *text, u256 *value, error *err);

char *u256_format(const u256 *value, char text[U256_TEXT_SIZE]);
