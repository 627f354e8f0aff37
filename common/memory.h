/* Allocation that ends the process when memory runs out. Every table has a bound, so a failure
 * here is the machine's and never a peer's doing. Release with free(). */
#pragma once

#include <stddef.h>
#include <sys/param.h> /* MIN and MAX */

#include "common/error.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))

/* `count` zeroed items. */
void *must_alloc(size_t count, size_t size) NEVER_NULL;

/* As realloc(): items beyond the old count are not zeroed. */
void *must_resize(void *items, size_t count, size_t size) NEVER_NULL;

char *must_copy(const char *text) NEVER_NULL;
char *must_format(const char *format, ...) PRINTF_LIKE(1, 2) NEVER_NULL;
