/* Marks the times whose rows the ledger may lack. A disk that takes no write can keep no word of
 * that, so every end but a clean stop leaves a gap. Its cause is "disk" where rows are known to
 * have waited, and "crash" otherwise. Each call blocks. */
#pragma once

#include "controller/ledger/records.h"
#include "controller/ledger/sql.h"

/* An empty file beside the ledger says that rows wait in memory: a full disk still takes that. */
void gaps_mark_behind(const sql *db, bool behind);

/* These belong inside a transaction. */

/* Before this start has its row. */
void gaps_check_last_start(sql *db, unix_time now);

void gaps_note_clean_stop(sql *db, uint64_t start_number);

/* Rows of that time did not fit in memory. */
void gaps_add(sql *db, unix_time first, unix_time last);

/* `cause` is as in the table `gaps`. */
typedef void gap_visitor(void *context, period gap, const char *cause);

/* Visits each gap that touches the period, oldest first. */
void gaps_walk(sql *db, period when, gap_visitor *visit, void *context);
