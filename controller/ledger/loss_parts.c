#include "controller/ledger/loss_parts.h"

#include "common/memory.h"

static const struct {
    outcome outcome;
    loss_part part;
} pool_outcomes[] = {
    {OUTCOME_ACCEPTED, PART_ACCEPTED}, {OUTCOME_REJECTED, PART_REJECTED},
    {OUTCOME_STALE, PART_STALE},       {OUTCOME_UNANSWERED, PART_UNANSWERED},
    {OUTCOME_PENDING, PART_UNJUDGED},
};

/* A pool pays for all the work through the few solutions that reach it. So local solutions fare as
 * those did: if it rejected every share, then all the work was lost, and not just their credit. */
void mining_sums_add(mining_sums *sums, const solution_sums *solutions) {
    double local = solutions->credit[OUTCOME_LOCAL];
    double for_pool = 0;
    sums->invalid_solutions += solutions->count[OUTCOME_INVALID];
    sums->valid_solutions += solutions->count[OUTCOME_LOCAL];
    for (size_t i = 0; i < COUNT_OF(pool_outcomes); i++)
        for_pool += solutions->credit[pool_outcomes[i].outcome];
    if (for_pool == 0) {
        sums->proved[PART_UNJUDGED] += local;
        return;
    }
    for (size_t i = 0; i < COUNT_OF(pool_outcomes); i++) {
        double earned = solutions->credit[pool_outcomes[i].outcome];
        sums->proved[pool_outcomes[i].part] += earned * (1 + local / for_pool);
        sums->valid_solutions += earned > 0 ? solutions->count[pool_outcomes[i].outcome] : 0;
    }
}

void mining_sums_divide(const mining_sums *sums, int64_t ms[PART_COUNT]) {
    double work[PART_COUNT] = {0};
    double found = 0;
    for (int part = PART_STALE; part <= PART_ACCEPTED; part++) {
        work[part] = sums->proved[part];
        found += work[part];
    }
    /* An invalid solution has no credit, and is taken to have cost as much as a valid one. */
    if (sums->invalid_solutions > 0)
        work[PART_INVALID] = found > 0 ? sums->invalid_solutions * found / sums->valid_solutions
                                       : MAX(sums->claimed, 1);
    found += work[PART_INVALID];
    work[PART_UNPROVED] = found > 0 ? MAX(sums->claimed - found, 0) : 1;

    double whole = 0;
    for (int part = 0; part < PART_COUNT; part++)
        whole += work[part];
    /* Running sums are rounded, and the last is the whole itself. */
    double sum = 0;
    int64_t given = 0;
    for (int part = 0; part < PART_COUNT; part++) {
        sum += work[part];
        int64_t due =
            sum < whole ? (int64_t)((double)sums->mining_ms * (sum / whole)) : sums->mining_ms;
        ms[part] += due - given;
        given = due;
    }
}
