#include "controller/ledger/prune.h"

#include "controller/ledger/schema.h"

bool prune_step(sql *db, unix_time now, uint64_t days) {
    /* A pending share stays, since its verdict has yet to move it to another total. */
    unix_time oldest = 0;
    if (!sql_number(db,
                    SQL("SELECT time FROM shares WHERE outcome != 'pending' ORDER BY time LIMIT 1"),
                    &oldest))
        return false;
    /* Days are counted in the ledger and not on the calendar, so that a clock which jumps years
     * ahead costs one day of proofs and not all of them. */
    unix_time kept = schema_period(now, DAY);
    for (uint64_t i = 0; i < days && oldest < kept; i++) {
        if (!sql_number(db,
                        SQL("SELECT time FROM totals WHERE span = ? AND time < ?"
                            " ORDER BY time DESC LIMIT 1",
                            SQL_INT(DAY), SQL_INT(kept)),
                        &kept))
            return false;
    }
    if (oldest >= kept)
        return false;
    unix_time day = schema_period(oldest, DAY);
    sql_run(db, SQL("INSERT OR IGNORE INTO pruned_days VALUES (?)", SQL_INT(day)));
    sql_run(db, SQL("DELETE FROM shares WHERE sequence IN (SELECT sequence FROM shares"
                    " WHERE time < ? AND outcome != 'pending' ORDER BY time LIMIT ?)",
                    SQL_INT(day + DAY), SQL_INT(PRUNE_STEP)));
    return true;
}
