#include "controller/upstream/reputation.h"

#include "common/memory.h"

static void remember(reputation *s, bool rejected) {
    s->recent = (s->recent << 1 | rejected) % (1U << RECENT_VERDICTS);
}

static bool bears_rejection(reputation *s, const char *reason) {
    remember(s, true);
    int recent = __builtin_popcount(s->recent);
    if (++s->rejections >= MAX_REJECTIONS_IN_A_ROW)
        return FAIL(&s->cause, "it rejected %u shares in a row (%s); check its coin and user",
                    s->rejections, reason);
    return recent < MAX_RECENT_REJECTIONS ||
           FAIL(&s->cause, "it rejected %d of the last %d shares (%s)", recent, RECENT_VERDICTS,
                reason);
}

static bool bears(reputation *s, outcome verdict, const char *reason) {
    if (verdict == OUTCOME_REJECTED)
        return bears_rejection(s, reason);
    if (verdict == OUTCOME_STALE)
        return ++s->stale < MAX_STALE_IN_A_ROW ||
               FAIL(&s->cause,
                    "it called %u shares in a row stale, while their jobs were live (%s)", s->stale,
                    reason);
    if (verdict == OUTCOME_UNANSWERED)
        return ++s->silences < MAX_SILENCES_IN_A_ROW ||
               FAIL(&s->cause, "it left shares unanswered on %u connections in a row (%s)",
                    s->silences, reason);
    remember(s, false);
    s->rejections = s->stale = s->silences = 0;
    if (s->recent == 0)
        s->doublings = 0;
    return true;
}

bool reputation_note(reputation *s, outcome verdict, const char *reason, duration suspension,
                     instant now) {
    if (reputation_is_suspended(s, now) || bears(s, verdict, reason) || suspension == 0)
        return false;
    s->suspended_until = now + (suspension << s->doublings);
    s->doublings = MIN(s->doublings + 1, MAX_DOUBLINGS);
    return true;
}

void reputation_suspend(reputation *s, const char *cause, instant until) {
    error_set(&s->cause, "%s", cause);
    s->suspended_until = MAX(s->suspended_until, until);
}

bool reputation_is_suspended(const reputation *s, instant now) {
    return now < s->suspended_until;
}
