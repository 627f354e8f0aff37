/* Numbers to and from text. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)

enum { NUMBER_TEXT_SIZE = 32 };

/* Reads decimal digits and nothing else. Refuses a sign, a space, or a value past 2^64 - 1. */
bool number_parse_u64(const char *text, uint64_t *value);

/* Reads a plain decimal such as 7 or 7.3: no sign, exponent, infinity or NaN. */
bool number_parse_decimal(const char *text, double *value);

/* Writes "6.9 GiB" or "12.0 MiB", and returns `text`. */
char *number_format_bytes(uint64_t bytes, char text[NUMBER_TEXT_SIZE]);

/* Writes "5.20 graphs/s" or "37.1 GH/s", and returns `text`. */
char *number_format_rate(double rate, const char *unit, char text[NUMBER_TEXT_SIZE]);
