/* One device's state and running totals, which outlast its workers. */
#pragma once

#include "common/clock.h"
#include "pow/algorithm.h"
#include "proto/message.h"

enum { TALLY_STATES = WIRE__DEVICE_STATE__HOT + 1 };

/* It points into itself, so it must not be moved or copied. */
typedef struct {
    Wire__DeviceReport report; /* for a Heartbeat, once tally_set_state() has brought it to now */
    char reason[WIRE_REASON_SIZE], plan[WIRE_LABEL_SIZE];
    Wire__WorkTotal work[WIRE_MOST_ALGORITHMS], *work_list[WIRE_MOST_ALGORITHMS];
    Wire__StateTotal states[TALLY_STATES], *state_list[TALLY_STATES];
    instant counted_until;
    Wire__WorkTotal *current;
    uint64_t worker_finished, worker_dead_ms, worker_overflows; /* already counted */
} tally;

/* Starts IDLE. The id must outlast the tally. */
void tally_init(tally *t, const char *device_id, instant now);

/* Counts the time so far to the old state. */
void tally_set_state(tally *t, Wire__DeviceState state, const char *reason, instant now);

/* A new worker counts from zero. With NULL there is no worker, and so no plan and no rate. */
void tally_set_worker(tally *t, const algorithm *alg);

/* Adds what is new in the worker's own totals. */
void tally_count(tally *t, const Wire__DeviceReport *from_worker);
