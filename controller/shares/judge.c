#include "controller/shares/judge.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/memory.h"
#include "common/text.h"

static ruling rule(outcome result, credit earned, const char *reason) {
    ruling made = {.outcome = result, .credit = earned};
    text_copy(made.reason, sizeof made.reason, reason);
    return made;
}

static ruling PRINTF_LIKE(3, 4) blame(outcome result, fault kind, const char *format, ...) {
    ruling made = {.outcome = result, .is_fault = true, .fault = kind};
    va_list values;
    va_start(values, format);
    vsnprintf(made.reason, sizeof made.reason, format, values);
    va_end(values);
    return made;
}

static ruling rule_without_lease(const solution_claim *claim, const grant_list *leases,
                                 uint64_t start_number) {
    if (claim->start_number != start_number)
        return rule(OUTCOME_STALE, 0, "the controller has restarted since its lease");
    if (leases && claim->lease <= leases->highest_forgotten)
        return rule(OUTCOME_STALE, 0, "its lease ended long ago");
    return blame(OUTCOME_INVALID, FAULT_FIND_OUTSIDE_LEASE,
                 "lease %" PRIu64 " was never this GPU's", claim->lease);
}

bool judge_claim(const solution_claim *claim, const grant_list *leases, uint64_t start_number,
                 grant **source, ruling *out) {
    grant *g =
        leases && claim->start_number == start_number ? grants_find(leases, claim->lease) : NULL;
    *source = g;
    if (!g)
        *out = rule_without_lease(claim, leases, start_number);
    else if (claim->nonce < g->first || claim->nonce > g->last)
        *out =
            blame(OUTCOME_INVALID, FAULT_FIND_OUTSIDE_LEASE,
                  "the nonce is outside its lease of %" PRIu64 " to %" PRIu64, g->first, g->last);
    else if (claim->proof_size != g->job->algorithm->proof_size)
        *out = blame(OUTCOME_INVALID, FAULT_FIND_INVALID, "the proof has %zu numbers, and needs %u",
                     claim->proof_size, g->job->algorithm->proof_size);
    else
        return true;
    return false;
}

static ruling rule_on_new_find(const grant *g, const u256 *score, bool counter_went_to_pool,
                               instant arrived) {
    const job *j = g->job;
    if (j->over_at < arrived - LATEST_CREDIT)
        return rule(OUTCOME_STALE, 0, "it came over 10 s after its job ended");
    credit earned = credit_for(j->algorithm, &g->target);
    if (u256_compare(score, &j->offer.target) > 0)
        return rule(OUTCOME_LOCAL, earned, "");
    if (!j->connection)
        return rule(OUTCOME_STALE, earned, REASON_JOB_OVER);
    if (counter_went_to_pool && j->offer.one_share_per_counter)
        return rule(OUTCOME_LOCAL, earned, "the pool takes one share for each nonce");
    return rule(OUTCOME_PENDING, earned, "");
}

ruling judge_proof(grant *source, uint64_t number, uint64_t counter, verify_result result,
                   const checked *proved, instant arrived) {
    if (result != VERIFY_OK)
        return blame(OUTCOME_INVALID, FAULT_FIND_INVALID, "%s", verify_result_text(result));
    if (u256_compare(&proved->score, &source->target) > 0)
        return blame(OUTCOME_INVALID, FAULT_FIND_INVALID, "it misses its lease's target");

    bool counter_went_to_pool = false;
    for (size_t i = 0; i < source->sighting_count; i++) {
        const sighting *seen = &source->sightings[i];
        if (seen->counter != counter)
            continue;
        if (memcmp(seen->digest, proved->digest, sizeof seen->digest) == 0) {
            ruling made =
                blame(OUTCOME_DUPLICATE, FAULT_FIND_DUPLICATE, "it repeats an earlier solution");
            made.is_resend = seen->number == number;
            return made;
        }
        counter_went_to_pool |= seen->for_pool;
    }
    if (source->sighting_count == MOST_FINDS_PER_LEASE)
        return blame(OUTCOME_STALE, FAULT_FIND_BACKLOG, "its lease has had %d solutions already",
                     MOST_FINDS_PER_LEASE);

    ruling made = rule_on_new_find(source, &proved->score, counter_went_to_pool, arrived);
    source->sightings =
        must_resize(source->sightings, source->sighting_count + 1, sizeof *source->sightings);
    sighting *added = &source->sightings[source->sighting_count++];
    *added = (sighting){
        .number = number, .counter = counter, .for_pool = made.outcome == OUTCOME_PENDING};
    memcpy(added->digest, proved->digest, sizeof added->digest);
    return made;
}
