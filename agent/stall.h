/* Notices a device that has work and ends none of it. The solver polls and never waits, so a kernel
 * that hangs blocks no driver call: the worker would go on reporting that it mines. */
#pragma once

#include "kernels/solver.h"

typedef struct {
    duration limit, waited;
    instant checked_at;
    uint64_t finished;
    duration dead_work;
} stall;

/* `self_test` is how long that took, which is at least one batch on this device. */
stall stall_begin(duration self_test, instant now);

/* Call it after every step. Fails once the device has for too long left no batch, whether finished
 * or aborted. */
bool stall_check(stall *s, const solver_progress *progress, instant now, error *err);
