/* Hands the GPUs' timesheets, and the GPUs and fee debts that have changed, to the ledger, in
 * rounds that are spread out so that no commit is long. It dates the sheets. When the calendar
 * jumps, a round first books them by the setting that it had. */
#pragma once

#include "controller/farm/roster.h"
#include "controller/farm/wall_clock.h"
#include "controller/ledger/ledger.h"

enum { SETTINGS_REMEMBERED = 4, MAX_DEBTS_OF_A_RIG = 1 + 4 * MAX_GPUS_OF_A_RIG };

/* Fill in the first, and leave the rest zeroed. */
typedef struct {
    size_t (*take_debts)(const rig *r, ledger_debt out[MAX_DEBTS_OF_A_RIG]); /* the changed ones */
    instant next_round;
    instant began; /* of the round under way; 0 between rounds */
    size_t rigs_left;
    clock_setting shown, used; /* the calendar's, and that which dates the sheets */
    struct {
        int64_t offset_ms;
        unix_time left; /* 0 for a free place */
    } earlier[SETTINGS_REMEMBERED];
    size_t jumps;
} timekeeper;

/* Call it ten times a second. While the ledger is behind, the time stays on the sheets. */
void timekeeper_tick(timekeeper *keeper, const roster *all, ledger *books, instant now);

/* A whole round at once, for the controller's end. */
void timekeeper_finish(timekeeper *keeper, const roster *all, ledger *books, instant now);
