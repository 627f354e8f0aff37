/* A GPU's proved rate: its credit over time, with the last ten minutes weighing most. */
#pragma once

#include "common/clock.h"

typedef struct {
    instant began, updated;
    double work; /* faded to `updated` */
} rate_meter;

rate_meter meter_start(instant now);
void meter_add(rate_meter *meter, double work, instant now);

/* Units of work a second. */
double meter_rate(const rate_meter *meter, instant now);
