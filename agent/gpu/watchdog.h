/* The phases of a worker's life, and how long the supervisor waits for it in each. */
#pragma once

#include "common/clock.h"
#include "kernels/opencl/device.h"

typedef enum {
    NO_WORKER,
    WORKER_BUILDING, /* its kernels, and filling the GPU's memory */
    WORKER_TESTING,
    WORKER_READY,
    WORKER_EXITING, /* as it was asked to, or after a failure */
    WORKER_KILLED,
    WORKER_STUCK, /* in the driver, where even SIGKILL has not ended it */
} worker_phase;

/* Starts zeroed, but for `kind`. */
typedef struct {
    device_kind kind;
    worker_phase phase;
    duration waited;
    instant checked_at;
} watchdog;

/* Begins the phase, or the wait in it anew. */
void watchdog_enter(watchdog *w, worker_phase phase);

/* Whether the phase has lasted too long. Call it several times a second: only time in which the
 * supervisor ran counts, so a suspended rig blames no worker. */
bool watchdog_is_overdue(watchdog *w, instant now);
