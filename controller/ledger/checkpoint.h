/* Copies SQLite's log into the database. A short log is copied between two commits, which lets it
 * start anew. A long one, such as a slow reader leaves behind, is copied beside them. */
#pragma once

#include <stdatomic.h>
#include <uv.h>

#include "controller/ledger/sql.h"

enum { CHECKPOINT_PAGES = 1000, MAX_PAGES_BETWEEN_COMMITS = 16384 };

/* Starts zeroed, and belongs to the writer's thread. */
typedef struct {
    int copied; /* of the log's pages */
    sql *other; /* the second thread's connection */
    uv_thread_t thread;
    bool running;
    atomic_bool finished;
} checkpointer;

/* Call it after each commit. */
void checkpoint_if_due(checkpointer *c, sql *db);

void checkpoint_close(checkpointer *c);
