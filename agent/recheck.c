#include "agent/recheck.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/log.h"
#include "common/memory.h"

static const char *fault_of(const algorithm *alg, const lease *work, const find *result) {
    if (result->counter < work->first || result->counter > work->last)
        return "it is outside the range";
    void *scratch = must_alloc(alg->scratch_size + 1, 1);
    checked out;
    verify_result verdict =
        algorithm_verify(alg, &work->header, result->counter, result->proof, scratch, &out);
    free(scratch);
    if (verdict != VERIFY_OK)
        return verify_result_text(verdict);
    return u256_compare(&out.score, &work->target) > 0 ? "it misses the target" : NULL;
}

bool recheck_find(const algorithm *alg, const lease *work, const find *result,
                  const char *device_id) {
    const char *fault = fault_of(alg, work, result);
    if (fault)
        log_error("%s: the find at nonce %" PRIu64 " is wrong (%s); the device miscalculates, so "
                  "check its clocks and its driver",
                  device_id, result->counter, fault);
    return !fault;
}
