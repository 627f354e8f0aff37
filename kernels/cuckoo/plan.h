/* Choosing the fastest schedule that fits a device's memory. */
#pragma once

#include "kernels/cuckoo/schedule.h"

typedef struct {
    schedule work;
    char description[48]; /* starts with the recipe's name */
} plan;

/* With this many bytes or more, plan_choose() succeeds unless it is given a name. */
uint64_t plan_min_memory(const geometry *g);

/* No plan fits a device whose largest buffer is smaller. */
uint64_t plan_min_buffer(const geometry *g);

bool plan_exists(const geometry *g, const char *name);

/* `name` is a recipe's, or NULL for any. Release the plan with schedule_free(). */
bool plan_choose(plan *p, const geometry *g, uint64_t bytes, const char *name, error *err);
