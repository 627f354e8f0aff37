#include "controller/work/meter.h"

#include <math.h>

#include "common/memory.h"

#define MEMORY_SECONDS 600.0
#define DEVIATIONS_95 1.96

static double fading(duration age) {
    return exp(-(double)age / SECOND / MEMORY_SECONDS);
}

rate_meter meter_start(instant now) {
    return (rate_meter){.began = now, .updated = now};
}

void meter_add(rate_meter *meter, double work, instant now) {
    double left = fading(now - meter->updated);
    meter->work = meter->work * left + work;
    meter->variance = meter->variance * left * left + work * work;
    meter->updated = now;
}

static double seconds_weighed(const rate_meter *meter, instant now) {
    return MEMORY_SECONDS * (1 - fading(MAX(now - meter->began, SECOND)));
}

double meter_rate(const rate_meter *meter, instant now) {
    return meter->work * fading(now - meter->updated) / seconds_weighed(meter, now);
}

double meter_settled_rate(const rate_meter *meter, instant now) {
    return meter->work * fading(now - meter->updated) / MEMORY_SECONDS;
}

/* Of the gamma distribution with this mean and variance, by Wilson and Hilferty's cube root. */
static double gamma_quantile(double mean, double variance, double deviations) {
    if (mean * mean <= 0)
        return 0;
    double spread = variance / (9 * mean * mean);
    return mean * pow(MAX(1 - spread + deviations * sqrt(spread), 0), 3);
}

/* Fay and Feuer's interval for a weighted sum of Poisson counts. With equal weights it is the usual
 * Poisson one, whose upper end allows for one more solution. */
rate_interval meter_interval(const rate_meter *meter, double work_per_solution, instant now) {
    rate_meter min = *meter;
    rate_meter max = *meter;
    meter_add(&min, 0, now);
    meter_add(&max, work_per_solution, now);
    double seconds = seconds_weighed(meter, now);
    return (rate_interval){gamma_quantile(min.work, min.variance, -DEVIATIONS_95) / seconds,
                           gamma_quantile(max.work, max.variance, DEVIATIONS_95) / seconds};
}
