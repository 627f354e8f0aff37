/* Deletes single shares, in the order in which they were written. It never touches a total, nor a
 * pending share, whose verdict has yet to move it to another total. */
#pragma once

#include "common/clock.h"
#include "controller/ledger/sql.h"

enum { PRUNE_STEP = 500 };

/* The rows that no pool can have seen: local proofs, and worthless solutions. */
#define IS_LOCAL_ROW "(outcome = 'local' OR credit = '0')"

typedef enum { PRUNE_LOCAL, PRUNE_ALL } prune_scope;

/* Each goes through up to `rows` rows, and returns false when it had none to go through. They
 * block, and belong inside a transaction. */

/* Keeps the shares of today, and of the `days` latest earlier days that have any; and of one more
 * if yesterday has none. */
bool prune_expired(sql *db, prune_scope scope, int64_t rows, unix_time now, uint64_t days);

/* Whatever their age. Adds those that it deleted to `deleted`. */
bool prune_oldest(sql *db, prune_scope scope, int64_t rows, uint64_t *deleted);
