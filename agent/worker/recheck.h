/* The verifier's opinion of a solver's solutions, for the commands that run without a controller.
 */
#pragma once

#include "pow/lease.h"

/* Whether the solution is in the lease's range, a proof of work, and within its target. If not, it
 * logs why. `scratch` and `out` are the verifier's. */
bool recheck_solution(const algorithm *alg, const lease *work, const solution *result,
                      const char *device_id, void *scratch, checked *out);

/* The same for many solutions, on every core. Returns how many are right. */
size_t recheck_solutions(const algorithm *alg, const lease *work, const solution *results,
                         size_t count, const char *device_id);
