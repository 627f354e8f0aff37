#include "kernels/self_test.h"

#include <stdlib.h>

#include "common/memory.h"

self_test self_test_begin(const solver_family *family, void *state, const algorithm *alg) {
    return (self_test){.family = family,
                       .state = state,
                       .alg = alg,
                       .known = family->known_answer(alg),
                       .scratch = must_alloc(alg->scratch_size + 1, 1)};
}

void self_test_examine(void *context, const solution *result) {
    self_test *test = context;
    checked out;
    bool right = family_verify(test->family, test->state, test->alg, &test->known.header, result,
                               test->scratch, &out) == VERIFY_OK &&
                 u256_compare(&out.score, &test->known.target) <= 0 &&
                 solution_agrees(result, &out);
    test->right += right;
    test->wrong += !right;
}

const char *self_test_end(self_test *test) {
    free(test->scratch);
    return test->wrong > 0    ? "gave a wrong result"
           : test->right == 0 ? "missed a known result"
                              : NULL;
}
