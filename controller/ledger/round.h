/* A part of what the timekeeper hands to the ledger every few seconds. */
#pragma once

#include "controller/ledger/debts.h"
#include "controller/ledger/interval.h"

typedef struct {
    time_interval *intervals;
    size_t interval_count;
    ledger_debt *debts;
    size_t debt_count;

    /* In a round's last part, and else zero. */
    unix_time counted_until; /* every GPU's time up to then has been added */
    period doubted;          /* a brief setting of the clock has ended, by its own dates */
    period misdated;         /* the clock has come back from another setting, left at `from` */
} ledger_round;

/* Blocks, and belongs inside a transaction that the caller checks with sql_end(). */
void round_store(sql *db, const ledger_round *round);

/* Frees its arrays. */
void round_free(const ledger_round *round);
