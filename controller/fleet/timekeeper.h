/* Hands the GPUs' timesheets, and the cards that have changed, to the ledger, in rounds that are
 * spread out so that no commit is long. */
#pragma once

#include "controller/fleet/roster.h"
#include "controller/ledger/ledger.h"

/* Starts zeroed. */
typedef struct {
    instant next_round;
    unix_time began; /* of the round under way; 0 between rounds */
    size_t rigs_left;
} timekeeper;

/* Call it ten times a second. While the ledger is behind, the time stays on the sheets. */
void timekeeper_tick(timekeeper *keeper, const roster *all, ledger *books, instant now);

/* A whole round at once, for the controller's end. */
void timekeeper_finish(const roster *all, ledger *books);
