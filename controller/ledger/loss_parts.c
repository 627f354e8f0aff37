#include "controller/ledger/loss_parts.h"

#include "common/memory.h"

static const struct {
    outcome outcome;
    loss_part part;
} fates[] = {
    {OUTCOME_ACCEPTED, PART_ACCEPTED}, {OUTCOME_REJECTED, PART_REJECTED},
    {OUTCOME_STALE, PART_STALE},       {OUTCOME_UNANSWERED, PART_UNANSWERED},
    {OUTCOME_PENDING, PART_UNJUDGED},
};

/* A pool pays for all the work through the few solutions that reach it. So local solutions fare as
 * those did: if it rejected every share, then all the work was lost, and not just those shares'
 * credit.
 */
void mining_sums_add(mining_sums *e, const solution_sums *solutions) {
    double local = solutions->credit[OUTCOME_LOCAL];
    double for_pool = 0;
    e->invalid_solutions += solutions->count[OUTCOME_INVALID];
    e->valid_solutions += solutions->count[OUTCOME_LOCAL];
    for (size_t i = 0; i < COUNT_OF(fates); i++)
        for_pool += solutions->credit[fates[i].outcome];
    if (for_pool == 0) {
        e->proved[PART_UNJUDGED] += local;
        return;
    }
    for (size_t i = 0; i < COUNT_OF(fates); i++) {
        double earned = solutions->credit[fates[i].outcome];
        e->proved[fates[i].part] += earned * (1 + local / for_pool);
        e->valid_solutions += earned > 0 ? solutions->count[fates[i].outcome] : 0;
    }
}

void mining_sums_divide(const mining_sums *e, int64_t ms[PART_COUNT]) {
    double work[PART_COUNT] = {0};
    double found = 0;
    for (int part = PART_STALE; part <= PART_ACCEPTED; part++) {
        work[part] = e->proved[part];
        found += work[part];
    }
    /* An invalid solution has no credit, and is taken to have cost as much as a valid one. */
    if (e->invalid_solutions > 0)
        work[PART_INVALID] =
            found > 0 ? e->invalid_solutions * found / e->valid_solutions : MAX(e->claimed, 1);
    found += work[PART_INVALID];
    work[PART_UNPROVED] = found > 0 ? MAX(e->claimed - found, 0) : 1;

    double whole = 0;
    for (int part = 0; part < PART_COUNT; part++)
        whole += work[part];
    /* Running sums are rounded, and the last is the whole itself. */
    double sum = 0;
    int64_t given = 0;
    for (int part = 0; part < PART_COUNT; part++) {
        sum += work[part];
        int64_t due = sum < whole ? (int64_t)((double)e->mining_ms * (sum / whole)) : e->mining_ms;
        ms[part] += due - given;
        given = due;
    }
}
