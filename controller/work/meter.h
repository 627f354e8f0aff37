/* A GPU's proved rate: its credit over time, with the last ten minutes weighing most. */
#pragma once

#include "common/clock.h"

typedef struct {
    instant began, updated;
    double work;     /* faded to `updated` */
    double variance; /* of that sum */
} rate_meter;

rate_meter meter_start(instant now);
void meter_add(rate_meter *meter, double work, instant now);

/* Units of work a second. */
double meter_rate(const rate_meter *meter, instant now);

/* The same, but never too high for being young: it takes the meter for an old one. */
double meter_settled_rate(const rate_meter *meter, instant now);

typedef struct {
    double low, high;
} rate_interval;

/* Holds the true rate 95 times in 100, or more. `work_per_solution` is what the next solution would
 * add. */
rate_interval meter_interval(const rate_meter *meter, double work_per_solution, instant now);
