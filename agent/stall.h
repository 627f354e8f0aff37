/* Notices a device that has work and ends none of it. The solver polls and never waits, so a kernel
 * that hangs blocks no driver call: the worker would go on reporting that it mines. */
#pragma once

#include "kernels/solver.h"

typedef struct {
    duration limit, waited;
    instant checked_at;
    uint64_t slices;
} stall;

/* `self_test` is how long that took. */
stall stall_begin(device_kind kind, duration self_test, instant now);

/* Call it after every step. Fails once the device has for too long ended none of the short
 * slices that its batches are cut into. */
bool stall_check(stall *s, const solver_progress *progress, instant now, error *err);
