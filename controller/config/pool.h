/* The configuration's list of pools. */
#pragma once

#include <jansson.h>

#include "controller/config/config.h"

/* Adds the list to the configuration's pools, also on failure, for pools_free(). `prefix` is that
 * of the object which holds it, and `owner` is NULL for the farm. */
bool pools_read(const json_t *list, const char *prefix, const char *owner, const char *directory,
                config *cfg, error *err);

void pools_free(pool_config *pools, size_t count);
