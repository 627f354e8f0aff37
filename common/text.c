#include "common/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "common/memory.h"

enum { MAX_NAME_LENGTH = 64 };

/* A letter left out, added or swapped with the next is a slip. Replaced letters soon make another
 * word: two turn "max" into "min", and one turns a ticker into another. */
enum { SLIP = 2, REPLACED = 3 };

static bool continues_character(unsigned char byte) {
    return (byte & 0xc0) == 0x80;
}

bool text_copy(char *out, size_t capacity, const char *text) {
    size_t size = strnlen(text, capacity - 1);
    bool whole = text[size] == '\0';
    while (size > 0 && continues_character(text[size]))
        size--;
    memcpy(out, text, size);
    out[size] = '\0';
    return whole;
}

/* The length of the printable character at `at`, or 0 for a control or a broken sequence. */
static size_t printable_size(const unsigned char *at) {
    static const unsigned min[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};
    if (*at < 0x80)
        return *at >= 0x20 && *at != 0x7f;
    if (*at < 0xc2 || *at > 0xf4)
        return 0;
    size_t size = 2 + (*at >= 0xe0) + (*at >= 0xf0);
    unsigned code = *at & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if (!continues_character(at[i]))
            return 0;
        code = code << 6 | (at[i] & 0x3fU);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    bool breaks_or_reorders =
        (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return code < min[size] || code > 0x10ffff || surrogate || breaks_or_reorders ? 0 : size;
}

char *text_printable(char *out, size_t capacity, const char *text) {
    size_t used = 0;
    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        size_t size = printable_size(at);
        size_t written = size ? size : strlen("\\xNN");
        if (used + written >= capacity)
            break;
        if (size)
            memcpy(out + used, at, size);
        else
            snprintf(out + used, capacity - used, "\\x%02x", *at);
        used += written;
        at += MAX(size, 1);
    }
    out[used] = '\0';
    return out;
}

static int fold(char letter) {
    return letter == '-' || letter == ' ' ? '_' : tolower((unsigned char)letter);
}

/* An edit distance, ignoring letter case and all past MAX_NAME_LENGTH. */
static size_t slip_cost(const char *a, const char *b) {
    size_t cost[MAX_NAME_LENGTH + 1][MAX_NAME_LENGTH + 1];
    size_t height = strnlen(a, MAX_NAME_LENGTH);
    size_t width = strnlen(b, MAX_NAME_LENGTH);
    for (size_t i = 0; i <= height; i++) {
        for (size_t j = 0; j <= width; j++) {
            cost[i][j] = (i + j) * SLIP;
            if (i == 0 || j == 0)
                continue;
            size_t replaced = cost[i - 1][j - 1] + (fold(a[i - 1]) != fold(b[j - 1])) * REPLACED;
            cost[i][j] = MIN(replaced, MIN(cost[i - 1][j], cost[i][j - 1]) + SLIP);
            if (i > 1 && j > 1 && fold(a[i - 1]) == fold(b[j - 2]) &&
                fold(a[i - 2]) == fold(b[j - 1]))
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + SLIP);
        }
    }
    return cost[height][width];
}

static size_t likely_cost(const char *typed) {
    size_t letters = 0;
    for (; *typed; typed++)
        letters += isalnum((unsigned char)*typed) != 0;
    return letters < 4 ? SLIP : letters < 8 ? REPLACED : REPLACED + SLIP;
}

const char *text_nearest(const char *typed, const char *const *candidates, size_t count) {
    const char *nearest = NULL;
    size_t min = likely_cost(typed) + 1;
    for (size_t i = 0; i < count; i++) {
        size_t cost = slip_cost(typed, candidates[i]);
        if (cost < min) {
            min = cost;
            nearest = candidates[i];
        }
    }
    return nearest;
}
