/* The verifier's opinion of a solver's finds, for the commands that run without a controller. */
#pragma once

#include "pow/lease.h"

/* Whether the find is in the lease's range, a proof of work, and within its target. If not, it logs
 * why. `scratch` and `out` are the verifier's. */
bool recheck_find(const algorithm *alg, const lease *work, const find *result,
                  const char *device_id, void *scratch, checked *out);

/* The same for many finds, on every core. Returns how many are right. */
size_t recheck_finds(const algorithm *alg, const lease *work, const find *results, size_t count,
                     const char *device_id);
