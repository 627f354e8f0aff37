#include "controller/work/meter.h"

#include <math.h>

#include "common/memory.h"

#define MEMORY_SECONDS 600.0

static double fading(duration age) {
    return exp(-(double)age / SECOND / MEMORY_SECONDS);
}

rate_meter meter_start(instant now) {
    return (rate_meter){.began = now, .updated = now};
}

void meter_add(rate_meter *meter, double work, instant now) {
    meter->work = meter->work * fading(now - meter->updated) + work;
    meter->updated = now;
}

double meter_rate(const rate_meter *meter, instant now) {
    double seconds = MEMORY_SECONDS * (1 - fading(MAX(now - meter->began, SECOND)));
    return meter->work * fading(now - meter->updated) / seconds;
}
