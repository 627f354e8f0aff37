/* ECHO-512, with no salt. */
#pragma once

#include <stddef.h>
#include <stdint.h>

void echo512(const uint8_t *bytes, size_t size, uint8_t digest[64]);
