/* A card's worker, from its start to its end: it is watched, handed the card's leases, and its
 * finds and totals are taken. When to start one is the card's business.
 *
 * A worker serves one algorithm with one set of options. It gives way to a new worker when either
 * changes, so that the driver lets go of all that it held. */
#pragma once

#include "agent/child.h"
#include "agent/outbox.h"
#include "agent/tally.h"
#include "agent/watchdog.h"

/* The owner fills in the members down to `context`, and `watch.kind`; the rest starts zeroed. */
typedef struct {
    uv_loop_t *loop;
    const device *dev;
    lease_queue *leases;
    tally *totals;
    outbox *finds;
    /* As FAILED or HUNG. The worker is on its way out, if not gone. */
    void (*failed)(void *context, Wire__DeviceState how, const char *why, instant now);
    void (*stirred)(void *context); /* the worker has spoken or ended */
    void *context;

    watchdog watch;
    child *worker;
    const algorithm *alg; /* of the worker, or of the last one */
    bool mining;
    uint64_t lacked_bytes; /* as that worker reported them */
} shift;

/* There must be no worker. */
void shift_start(shift *s, const settings *set, const algorithm *alg, instant now);

/* Asks a worker that is at work to end. */
void shift_dismiss(shift *s);

/* Passes leases on, and ends a worker that hangs. Call it several times a second. */
void shift_advance(shift *s, instant now);

/* Tells the owner again that its worker cannot be killed. The phase must be WORKER_STUCK. */
void shift_report_stuck(shift *s, instant now);

/* STARTING, MINING or IDLE. */
Wire__DeviceState shift_state(const shift *s);

/* Kills the worker and waits for nothing. */
void shift_close(shift *s);
