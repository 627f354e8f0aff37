/* When a card that has failed is tried again, and when it no longer is. */
#pragma once

#include <stdbool.h>

#include "common/clock.h"

/* Starts zeroed, but for `most_failures`. */
typedef struct {
    uint64_t most_failures; /* in a row, which set the card aside; 0 for no limit */
    uint64_t failures;      /* in a row */
    uint64_t mined_ms;      /* the card's total at its last failure */
    duration pause;
    instant restart_at;
    bool set_aside;
} recovery;

/* `mined_ms` is the card's running total. A minute of mining ends a row of failures; idling does
 * not, since a sick card can do that. */
void recovery_fail(recovery *r, uint64_t mined_ms, instant now);

/* For a start that failed through no fault of the card, and so does not count. */
void recovery_wait(recovery *r, instant now);

bool recovery_is_due(const recovery *r, instant now);

/* Forgets the failures, so that the card may start at once. */
void recovery_forgive(recovery *r);
