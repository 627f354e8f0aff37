/* The way of the GPUs' fee debts to the ledger, and back at a start. */
#pragma once

#include "controller/farm/roster.h"
#include "controller/ledger/ledger.h"

enum { MAX_DEBTS_OF_A_RIG = 1 + WIRE_MOST_DEVICES * MOST_FEE_ALGORITHMS };

/* Follows the restoring of the cards. */
void debts_restore(const roster *all, const ledger *books);

/* If one of the rig's debts has changed since the last call, writes them all. Returns the count. */
size_t debts_take(const rig *r, ledger_debt out[MAX_DEBTS_OF_A_RIG]);
