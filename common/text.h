/* Text that comes from pools, rigs and users, made safe to keep and to show. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Copies as much as fits, never cutting a UTF-8 character in two. Returns whether all did. */
bool text_copy(char *out, size_t capacity, const char *text);

/* Copies `text` as valid UTF-8 that a terminal shows on one line and does not act on: control
 * characters and broken sequences become \xNN. Cuts it to fit, and returns `out`. */
char *text_printable(char *out, size_t capacity, const char *text);

/* The candidate that `typed` most likely misspells, or NULL when it is no likely slip. */
const char *text_nearest(const char *typed, const char *const *candidates, size_t count);
