/* The configuration's list of pools. */
#pragma once

#include <jansson.h>

#include "controller/config/config.h"

/* Fills `pools` and `count` also on failure, for pools_free(). */
bool pools_read(const json_t *list, json_t *labels, const char *directory, pool_config **pools,
                size_t *count, error *err);

void pools_free(pool_config *pools, size_t count);
