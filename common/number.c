#include "common/number.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool number_parse_u64(const char *text, uint64_t *value) {
    uint64_t sum = 0;
    for (const char *at = text; *at; at++) {
        if (*at < '0' || *at > '9' || __builtin_mul_overflow(sum, 10, &sum) ||
            __builtin_add_overflow(sum, *at - '0', &sum))
            return false;
    }
    *value = sum;
    return *text != '\0';
}

bool number_parse_decimal(const char *text, double *value) {
    if (text[strspn(text, "0123456789.")] != '\0')
        return false;
    char *end = NULL;
    *value = strtod(text, &end);
    return end != text && *end == '\0' && isfinite(*value);
}

char *number_format_bytes(uint64_t bytes, char text[NUMBER_TEXT_SIZE]) {
    bool large = bytes >= GIB;
    snprintf(text, NUMBER_TEXT_SIZE, "%.1f %s", (double)bytes / (double)(large ? GIB : MIB),
             large ? "GiB" : "MiB");
    return text;
}

char *number_format_rate(double rate, const char *unit, char text[NUMBER_TEXT_SIZE]) {
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P"};
    /* A prefix suits a symbol such as H, but not a word such as graphs. */
    int last = strlen(unit) == 1 ? 5 : 0;
    int power = 0;
    for (; rate >= 1000 && power < last; power++)
        rate /= 1000;
    int decimals = (rate < 100) + (rate < 10);
    snprintf(text, NUMBER_TEXT_SIZE, "%.*f %s%s/s", decimals, rate, prefixes[power], unit);
    return text;
}
