#include "common/hex.h"

#include <string.h>

char *hex_encode(const uint8_t *bytes, size_t size, char *text) {
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < size; i++) {
        text[2 * i] = digits[bytes[i] >> 4];
        text[2 * i + 1] = digits[bytes[i] & 15];
    }
    text[2 * size] = '\0';
    return text;
}

static int digit_value(char digit) {
    return digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10;
}

bool hex_decode(const char *text, uint8_t *bytes, size_t capacity, size_t *size, error *err) {
    size_t digits = strspn(text, "0123456789abcdefABCDEF");
    if (text[digits] != '\0')
        return FAIL(err, "has something other than a hex digit at position %zu", digits + 1);
    if (digits % 2 != 0)
        return FAIL(err, "has an odd number of hex digits (%zu)", digits);
    if (digits / 2 > capacity)
        return FAIL(err, "has %zu bytes, and at most %zu fit", digits / 2, capacity);
    *size = digits / 2;
    for (size_t i = 0; i < *size; i++)
        bytes[i] = (uint8_t)(digit_value(text[2 * i]) << 4 | digit_value(text[2 * i + 1]));
    return true;
}
