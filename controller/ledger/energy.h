/* What the GPUs drew, by their agents' word, and the work that they proved with it. */
#pragma once

#include "controller/ledger/query.h"

typedef struct {
    double joules;
    int64_t metered_ms; /* the GPUs' time in which their power was read */
    double work;        /* proved in that time */
} consumption;

#define JOULES_PER_KWH 3.6e6

/* The group's `pool` is empty, as is its `algorithm` for what GPUs drew before any lease. */
typedef void energy_visitor(void *context, const account *group, const consumption *used);

/* Visits each group and algorithm that was metered in the period, which is widened to whole quarter
 * hours, in the order of their names. GROUP_POOL is ignored. */
bool energy_query(const char *state_dir, const selection *which, unsigned grouping,
                  energy_visitor *visit, void *context, error *err);
