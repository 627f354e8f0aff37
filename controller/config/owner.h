/* The configuration's `owners`: the customers whose rigs mine for pools of their own. */
#pragma once

#include "controller/config/config.h"

/* Follows the farm's pools, and adds the owners' after them. `list` may be NULL. Call owners_free()
 * also after a failure. */
bool owners_read(const json_t *list, const char *directory, config *cfg, error *err);
void owners_free(config *cfg);

/* The entry of exactly that name, or NULL. */
const owner_config *owners_find(const config *cfg, const char *name);
