/* Choosing the fastest schedule that fits a device's memory. */
#pragma once

#include "kernels/cuckoo/schedule.h"

typedef struct {
    schedule work;
    char description[128]; /* starts with the recipe's name */
} plan;

enum { PLAN_MAX_BATCHES = 64 };

/* What is not left to the costs. */
typedef struct {
    const char *name; /* a recipe's, or NULL for any */
    unsigned batches; /* of the first round, which size the scratch buffer; 0 for any */
    bool serial;      /* not overlapped */
} plan_terms;

/* With this many bytes or more, plan_choose() succeeds unless it is given terms. */
uint64_t plan_min_memory(const geometry *g);

/* No plan fits a device whose largest buffer is smaller. */
uint64_t plan_min_buffer(const geometry *g);

/* The name of the algorithm's recipe with that number, from 0; NULL past the last. */
const char *plan_name(const geometry *g, size_t number);

/* The batches of a plan that is asked for that many: they have whole columns, and launches that are
 * not too long. */
unsigned plan_batches(const geometry *g, unsigned asked);

/* Release the plan with schedule_free(). */
bool plan_choose(plan *p, const geometry *g, uint64_t bytes, const plan_terms *terms, error *err);
