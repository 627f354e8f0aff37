/* The way of the GPUs' fee debts to the ledger, and back at a start. */
#pragma once

#include "controller/farm/farm.h"
#include "controller/farm/timekeeper.h"

void debts_restore(const farm_state *farm);

/* If one of the rig's debts has changed since the last call, writes them all. Returns the count. */
size_t debts_take(const rig *r, ledger_debt out[MAX_DEBTS_OF_A_RIG]);
