/* Chooses among a family's variants by timing each on the GPU. Mining goes on meanwhile with the
 * best so far, and pauses only for the timed launches. */
#pragma once

#include "kernels/dataset/search.h"

typedef struct {
    const dataset_family *family;
    const opencl_context *c;
    const dataset_variant *best;
    const dataset_variant *next; /* to be timed; NULL once all have been */
    double best_rate;
    lease trial; /* the same for all, since periods differ in speed */
    searcher timed;
    bool running;
} tuner;

/* `plan` is a variant's name, or NULL to choose. To be closed after a failure too. */
bool tuner_open(tuner *t, const dataset_family *family, const opencl_context *c, const char *plan,
                opencl_fault *fault);
void tuner_close(tuner *t);

/* Goes on timing `next` with its program, without waiting. No search may be in flight. */
bool tuner_advance(tuner *t, const search_program *program, const table *dataset,
                   opencl_fault *fault);
