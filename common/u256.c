#include "common/u256.h"

#include <string.h>

#include "common/hex.h"

u256 u256_max(void) {
    u256 value;
    memset(value.bytes, 0xff, sizeof value.bytes);
    return value;
}

u256 u256_from_little_endian(const uint8_t bytes[32]) {
    u256 value;
    for (size_t i = 0; i < sizeof value.bytes; i++)
        value.bytes[i] = bytes[sizeof value.bytes - 1 - i];
    return value;
}

int u256_compare(const u256 *a, const u256 *b) {
    return memcmp(a->bytes, b->bytes, sizeof a->bytes);
}

bool u256_parse(const char *text, u256 *value, error *err) {
    size_t size = strlen(text);
    if (size != 2 * sizeof value->bytes)
        return FAIL(err, "has %zu characters, and must be 64 hex digits", size);
    return hex_decode(text, value->bytes, sizeof value->bytes, &size, err);
}

char *u256_format(const u256 *value, char text[U256_TEXT_SIZE]) {
    return hex_encode(value->bytes, sizeof value->bytes, text);
}
