/* Keeps the configuration's secrets out of text that came from outside. A server may quote one in
 * part, in another letter case, or escaped as in JSON or a URL. */
#pragma once

#include "controller/config/config.h"

typedef struct secrets secrets;

/* It does not refer to `cfg` afterwards. */
secrets *secrets_of(const config *cfg);
void secrets_free(secrets *known);

/* Copies as much of `text` as fits, with *** for each secret, and returns `out`. Mask a text before
 * cutting it. `known` may be NULL, for none. */
char *secrets_mask(const secrets *known, char *out, size_t capacity, const char *text);
