/* Constant bytes with several holders, on one thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Makes `*held`, which may be NULL, hold those bytes, and returns whether they differ from the ones
 * that it held. If `likely`, which may be NULL, holds the same, no memory is taken. */
bool shared_set(const void **held, const void *bytes, size_t size, const void *likely);

/* The same for a text. */
bool shared_set_text(const char **held, const char *text, const char *likely);

/* `held` may be NULL. */
void shared_release(const void *held);
