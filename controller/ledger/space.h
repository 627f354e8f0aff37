/* Tells the operator that the ledger's room is running out, and what that has cost. */
#pragma once

#include "controller/ledger/records.h"
#include "controller/ledger/room.h"

/* Starts zeroed. */
typedef struct {
    ledger_space latest;
    error low;
    uint64_t told_given_up;
    instant next_warning, next_account;
} space_watch;

void space_note(space_watch *watch, const room *measured, int64_t limit, uint64_t given_up,
                instant now);
