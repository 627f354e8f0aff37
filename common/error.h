/* Why a call failed, in words fit for the operator: the thing, the cause and the way out. */
#pragma once

#include <stdbool.h>

#define PRINTF_LIKE(format_at, values_at) __attribute__((format(printf, format_at, values_at)))

/* The exit statuses of every program. */
enum { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_USAGE = 2 };

typedef struct {
    char text[1024];
} error;

/* Writes the message, cut to fit. The values may include `err->text`, to add context to it. */
void error_set(error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* error_set() with the value false, for `return FAIL(err, ...)`. A macro, so that static analysis
 * sees the value. */
#define FAIL(...) (error_set(__VA_ARGS__), false)
