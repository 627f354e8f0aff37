/* Deletes old single shares. It never touches a total. */
#pragma once

#include "common/clock.h"
#include "controller/ledger/sql.h"

enum { PRUNE_STEP = 500 };

/* Deletes up to PRUNE_STEP shares, keeping those of today and of the `days` latest earlier days
 * that have any. Returns whether it deleted one. Blocks, and belongs inside a transaction. */
bool prune_step(sql *db, unix_time now, uint64_t days);
