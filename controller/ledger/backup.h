/* Copies of the ledger, and what a controller does when it starts on one. */
#pragma once

#include "common/clock.h"
#include "controller/ledger/sql.h"

/* Works beside a running controller. The file appears whole or not at all, and replaces none. */
bool backup_write(const char *state_dir, const char *path, error *err);

/* If this ledger is a copy, moves its start and sequence numbers past any that the original can
 * have used since. Belongs inside the transaction that records a start. */
void backup_adopt(sql *db, unix_time now);

/* That skip alone, for an older ledger that has no backup's mark. */
void backup_skip_ahead(sql *db, unix_time now);
