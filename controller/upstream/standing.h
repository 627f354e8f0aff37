/* The farm's standing with one pool, judged by its verdicts. Verified shares that are refused again
 * and again mean a wrong setting or a broken pool; more of them would earn nothing but a ban. */
#pragma once

#include "common/clock.h"
#include "common/error.h"
#include "controller/model/outcome.h"
#include "controller/stratum/job.h"

/* Any one of these suspends the pool. */
enum {
    MOST_REJECTIONS_IN_A_ROW = 5,
    MOST_RECENT_REJECTIONS = 10, /* among RECENT_VERDICTS */
    MOST_STALE_IN_A_ROW = 20,
    MOST_SILENCES_IN_A_ROW = 3, /* connections that ended with shares unanswered */
};

enum { RECENT_VERDICTS = 20, MOST_DOUBLINGS = 5 };

/* Starts zeroed. Only an accepted share ends a run, so after a suspension one more refusal brings
 * the next. */
typedef struct {
    uint32_t recent;                      /* a bit for each recent verdict, set for a rejection */
    unsigned rejections, stale, silences; /* in a row */
    unsigned doublings;
    instant suspended_until;
    error cause;
    block_watch blocks;
} standing;

/* Notes a verdict on a share whose job is still live, or OUTCOME_UNANSWERED for a silence. Returns
 * whether that begins a suspension. The first lasts `suspension`, which is 0 for none ever. */
bool standing_note(standing *s, outcome verdict, const char *reason, duration suspension,
                   instant now);

/* For a pool that has said outright that the farm is not welcome. */
void standing_suspend(standing *s, const char *cause, instant until);

bool standing_is_suspended(const standing *s, instant now);
