#include "common/hex.h"

#include <sodium.h>
#include <string.h>

char *hex_encode(const uint8_t *bytes, size_t size, char *text) {
    return sodium_bin2hex(text, 2 * size + 1, bytes, size);
}

bool hex_decode(const char *text, uint8_t *bytes, size_t capacity, size_t *size, error *err) {
    size_t digits = strspn(text, "0123456789abcdefABCDEF");
    if (text[digits] != '\0')
        return FAIL(err, "has something other than a hex digit at position %zu", digits + 1);
    if (digits % 2 != 0)
        return FAIL(err, "has an odd number of hex digits (%zu)", digits);
    if (digits / 2 > capacity)
        return FAIL(err, "has %zu bytes, and at most %zu fit", digits / 2, capacity);
    return sodium_hex2bin(bytes, capacity, text, digits, NULL, size, NULL) == 0;
}
