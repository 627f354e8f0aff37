/* The farm's reputation with one pool, judged by its verdicts. Verified shares that are refused
 * again and again mean a wrong setting or a broken pool; more of them would earn nothing but a ban.
 */
#pragma once

#include "common/clock.h"
#include "common/error.h"
#include "controller/model/outcome.h"
#include "controller/stratum/job.h"

/* Any one of these suspends the pool. */
enum {
    MAX_REJECTIONS_IN_A_ROW = 5,
    MAX_RECENT_REJECTIONS = 10, /* among RECENT_VERDICTS */
    MAX_STALE_IN_A_ROW = 20,
    MAX_SILENCES_IN_A_ROW = 3, /* connections that ended with shares unanswered */
};

enum { RECENT_VERDICTS = 20, MAX_DOUBLINGS = 5 };

/* Starts zeroed. Only an accepted share ends a run, so after a suspension one more refusal brings
 * the next. */
typedef struct {
    uint32_t recent;                      /* a bit for each recent verdict, set for a rejection */
    unsigned rejections, stale, silences; /* in a row */
    unsigned doublings;
    instant suspended_until;
    instant late_refusal_at; /* of the last one that counted */
    error cause;
    block_watch blocks;
} reputation;

/* Notes a verdict on a share whose job is still live, or OUTCOME_UNANSWERED for a silence. Returns
 * whether that begins a suspension. The first lasts `suspension`, which is 0 for none ever. */
bool reputation_note(reputation *r, outcome verdict, const char *reason, duration suspension,
                     instant now);

/* Whether to note the late refusal of a share. After a stall, all that were on their way come back
 * refused, on every connection: only the first of them counts. */
bool reputation_counts_late_refusal(reputation *r, instant sent_at, instant now);

/* For a pool that has said outright that the farm is not welcome. */
void reputation_suspend(reputation *r, const char *cause, instant until);

bool reputation_is_suspended(const reputation *r, instant now);
