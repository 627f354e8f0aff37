/* Tells whether a ledger is the one that this state directory last had, on this machine. Any other
 * does not know which nonces were leased last.
 *
 * The directory holds an empty file `serial.N`, where N counts the ledger's starts and
 * reservations. The ledger holds that file's inode and time of birth. So a copy of the directory
 * has another file, and an older ledger, even one copied over the newer in place, has a lower
 * count. The count is in the name, which needs no room on the disk and which copying older files
 * over it leaves as it is. It never falls: a ledger that is behind counts on from it.
 */
#pragma once

#include "controller/ledger/sql.h"

typedef struct {
    char *state_dir;
    uint64_t serial; /* in the file's name */
} origin;

void origin_open(origin *o, const char *state_dir);

/* Inside the start's transaction, before the start is entered. Returns why the ledger may be
 * behind, or NULL, and makes this directory the ledger's own. */
const char *origin_check(const origin *o, sql *db);

/* Brings the file's name up to date, after a commit. It blocks. */
void origin_advance(origin *o, sql *db);

void origin_close(origin *o);
