/* Which algorithms fit a device. Nothing here calls a driver. */
#pragma once

#include "kernels/solver.h"

/* `memory_cap` is --memory-gib in bytes, or 0. */
uint64_t fit_usable_memory(const device *dev, uint64_t memory_cap);

/* The message has both sizes, and does not name the device. */
bool fit_check(const algorithm *alg, const device *dev, uint64_t memory_cap, error *err);
