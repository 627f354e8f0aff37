#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/error.h"

/* Writes 2 * size lower-case digits and a NUL, and returns `text`. */
char *hex_encode(const uint8_t *bytes, size_t size, char *text);

/* Reads digits of either case. Refuses any other character, an odd count, or more than `capacity`
 * bytes. The message continues a sentence that names the value: "has an odd number of ...". */
bool hex_decode(const char *text, uint8_t *bytes, size_t capacity, size_t *size, error *err);
