/* A device's recent rate, from the moments at which it finished work. Time spent waiting for a
 * lease is left out, since the controller sizes the next leases from this rate. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/clock.h"

enum { METER_SAMPLES = 10 };

typedef struct {
    uint64_t finished;
    duration busy; /* until then */
} meter_sample;

/* Starts zeroed, and idle. */
typedef struct {
    meter_sample samples[METER_SAMPLES]; /* oldest first, a second or more apart */
    size_t count;
    meter_sample latest;
    duration busy;
    instant now, last_busy;
    bool working;
} meter;

/* Call it after every step, and when a lease ends a wait. `finished` is a running total. */
void meter_update(meter *m, uint64_t finished, bool working, instant now);

/* Units a second. It sinks while a busy device finishes nothing, and is 0 after a long wait. */
double meter_rate(const meter *m);
