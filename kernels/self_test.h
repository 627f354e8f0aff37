/* Judging what a family finds in its known answer's range. */
#pragma once

#include "kernels/family.h"

typedef struct {
    const solver_family *family;
    void *state;
    const algorithm *alg;
    lease known; /* for the caller to search */
    void *scratch;
    unsigned right, wrong;
} self_test;

self_test self_test_begin(const solver_family *family, void *state, const algorithm *alg);

/* A solution_sink's function, whose context is the self_test. */
void self_test_examine(void *context, const solution *result);

/* Returns NULL if it passed, or else words such as "gave a wrong result". */
const char *self_test_end(self_test *test);
