#include "controller/ledger/checkpoint.h"

static void copy_beside(void *context) {
    checkpointer *c = context;
    c->copied = sql_checkpoint(c->other, SQLITE_CHECKPOINT_PASSIVE);
    atomic_store(&c->finished, true);
}

static bool start_beside(checkpointer *c, const sql *db) {
    error err;
    if (!c->other && (c->other = sql_open(sql_path(db), SQLITE_OPEN_READWRITE, &err)))
        sql_manage_files(c->other);
    if (!c->other)
        return false;
    sql_script(c->other, "PRAGMA synchronous = FULL; PRAGMA user_version"); /* opens the log */
    atomic_store(&c->finished, false);
    c->running = sql_end(c->other, &err) && uv_thread_create(&c->thread, copy_beside, c) == 0;
    return c->running;
}

static void join(checkpointer *c) {
    if (c->running)
        uv_thread_join(&c->thread);
    c->running = false;
}

void checkpoint_if_due(checkpointer *c, sql *db) {
    if (c->running && !atomic_load(&c->finished))
        return;
    join(c);
    int pages = sql_log_pages(db);
    if (pages < c->copied)
        c->copied = 0;
    if (pages < CHECKPOINT_PAGES)
        return;
    if (pages - c->copied <= MAX_PAGES_BETWEEN_COMMITS || !start_beside(c, db))
        c->copied = sql_checkpoint(db, SQLITE_CHECKPOINT_PASSIVE);
}

void checkpoint_close(checkpointer *c) {
    join(c);
    sql_close(c->other);
}
