/* Compares each GPU with its own last week, and with the other GPUs of its model. */
#pragma once

#include <uv.h>

#include "controller/farm/roster.h"
#include "controller/ledger/baseline.h"
#include "controller/work/dispatch.h"

/* A GPU that claims less than this part of a baseline rate is behind it. */
#define MIN_PART_OF_BASELINE 0.85

/* Fill in the first three. It must stay in place until the loop has run out. */
typedef struct {
    uv_loop_t *loop;
    const char *state_dir;
    const roster *roster; /* NULL once closed */
    instant due;

    /* The pool's thread has these while the work is queued. */
    uv_work_t work;
    baseline_entry *entries;
    size_t count;
    bool fine;
    error failure;
} baseline;

/* Reads the ledger on another thread, at first and then every quarter of an hour. */
void baseline_tick(baseline *y, instant now);

void baseline_close(baseline *y);

/* Its baseline rates, or none while it is on another algorithm than they are for. */
baseline_rates baseline_of(const gpu *g);

bool baseline_is_behind(const gpu *g, double baseline_rate);
