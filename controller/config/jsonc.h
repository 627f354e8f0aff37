/* JSON as people save it: with a byte-order mark, comments and trailing commas. */
#pragma once

#include <jansson.h>

#include "common/error.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Parses `size` bytes followed by a NUL, and overwrites some of them. A repeated key is refused.
 * The message starts with the line, and quotes no value, since any may be a secret. */
json_t *jsonc_parse(char *text, size_t size, error *err);

/* The bytes of the space at `at`, or 0. No-break and zero-width ones count: they come along,
 * unseen, with a wallet or a URL that is copied from a web page. */
size_t jsonc_space_size(const char *at);
