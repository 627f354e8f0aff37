/* JSON as people save it: with a byte-order mark, comments and trailing commas. */
#pragma once

#include <jansson.h>

#include "common/error.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Parses `size` bytes followed by a NUL, and overwrites some of them. A repeated key is refused.
 * The message starts with the line, and quotes no value, since any may be a secret. */
json_t *jsonc_parse(char *text, size_t size, error *err);
