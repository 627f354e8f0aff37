#include "controller/upstream/reputation.h"

#include "common/memory.h"

static void remember(reputation *r, bool rejected) {
    r->recent = (r->recent << 1 | rejected) % (1U << RECENT_VERDICTS);
}

static bool tolerates_rejection(reputation *r, const char *reason) {
    remember(r, true);
    int recent = __builtin_popcount(r->recent);
    if (++r->rejections >= MAX_REJECTIONS_IN_A_ROW)
        return FAIL(&r->cause, "it rejected %u shares in a row (%s); check its coin and user",
                    r->rejections, reason);
    return recent < MAX_RECENT_REJECTIONS ||
           FAIL(&r->cause, "it rejected %d of the last %d shares (%s)", recent, RECENT_VERDICTS,
                reason);
}

static bool tolerates(reputation *r, outcome verdict, const char *reason) {
    if (verdict == OUTCOME_REJECTED)
        return tolerates_rejection(r, reason);
    if (verdict == OUTCOME_STALE)
        return ++r->stale < MAX_STALE_IN_A_ROW ||
               FAIL(&r->cause,
                    "it called %u shares in a row stale, while their jobs were live (%s)", r->stale,
                    reason);
    if (verdict == OUTCOME_UNANSWERED)
        return ++r->silences < MAX_SILENCES_IN_A_ROW ||
               FAIL(&r->cause, "it left shares unanswered on %u connections in a row (%s)",
                    r->silences, reason);
    remember(r, false);
    r->rejections = r->stale = r->silences = 0;
    if (r->recent == 0)
        r->doublings = 0;
    return true;
}

bool reputation_note(reputation *r, outcome verdict, const char *reason, duration suspension,
                     instant now) {
    if (reputation_is_suspended(r, now) || tolerates(r, verdict, reason) || suspension == 0)
        return false;
    r->suspended_until = now + (suspension << r->doublings);
    r->doublings = MIN(r->doublings + 1, MAX_DOUBLINGS);
    return true;
}

bool reputation_counts_late_refusal(reputation *r, instant sent_at, instant now) {
    if (sent_at < r->late_refusal_at)
        return false;
    r->late_refusal_at = now;
    return true;
}

void reputation_suspend(reputation *r, const char *cause, instant until) {
    error_set(&r->cause, "%s", cause);
    r->suspended_until = MAX(r->suspended_until, until);
}

bool reputation_is_suspended(const reputation *r, instant now) {
    return now < r->suspended_until;
}
