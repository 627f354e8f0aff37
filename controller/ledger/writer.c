#include "controller/ledger/writer.h"

#include "common/memory.h"
#include "controller/ledger/gaps.h"
#include "controller/ledger/prune.h"
#include "controller/ledger/schema.h"

/* What goes into one transaction, of at most that many rows. */
typedef void work(writer *w, size_t rows);

/* After a failure it empties the log, whose room may be all that is left, and then tries ever fewer
 * rows. Returns how many it committed. */
static size_t commit(writer *w, work *fill, size_t rows) {
    for (bool first = true; rows > 0; first = false) {
        sql_script(w->db, "BEGIN IMMEDIATE");
        bool locked = sql_has_failed(w->db);
        fill(w, rows);
        if (sql_end(w->db, &w->batch.failure)) {
            w->progress = clock_now();
            return rows;
        }
        if (locked)
            break;
        if (first)
            sql_checkpoint(w->db, SQLITE_CHECKPOINT_RESTART);
        else
            rows /= 2;
    }
    return 0;
}

static void measure(writer *w) {
    disk_space now = reserve_refill(&w->reserve, w->db);
    if (sql_end(w->db, &(error){0}))
        w->batch.space = now;
}

int64_t writer_size_limit(const write_batch *b) {
    return b->keep.max_bytes ? (int64_t)b->keep.max_bytes : b->space.disk_size / 4 * 3;
}

static bool needs_space(const write_batch *b) {
    return space_is_short(&b->space) || b->space.used > writer_size_limit(b);
}

static void prune(writer *w, size_t count) {
    write_batch *b = &w->batch;
    int64_t rows = (int64_t)count;
    unix_time now = clock_unix_time();
    bool any_share = space_is_critical(&b->space) || b->space.used > writer_size_limit(b);
    w->deleting = 0;
    b->pruned = (b->expire && (prune_expired(w->db, PRUNE_ALL, rows, now, b->keep.pool_days) ||
                               prune_expired(w->db, PRUNE_LOCAL, rows, now, b->keep.local_days))) ||
                (needs_space(b) && prune_oldest(w->db, PRUNE_LOCAL, rows, &w->deleting)) ||
                (any_share && prune_oldest(w->db, PRUNE_ALL, rows, &w->deleting));
}

static bool prune_step(writer *w) {
    write_batch *b = &w->batch;
    b->committed = commit(w, prune, PRUNE_STEP) > 0;
    b->pruned &= b->committed;
    b->given_up += b->committed ? w->deleting : 0;
    measure(w);
    return b->pruned;
}

static void maintain(writer *w) {
    write_batch *b = &w->batch;
    measure(w);
    b->committed = true;
    b->pruned = false;
    if (b->expire || needs_space(b))
        prune_step(w);
}

/* The log must never hold more than the database can take, or it could not be emptied. */
static void apply(writer *w, size_t count) {
    write_batch *b = &w->batch;
    for (size_t i = 0; i < count; i++)
        change_apply(b->changes[i], w->db);
    disk_space after = reserve_refill(&w->reserve, w->db);
    if (space_is_gone(&after) && after.used > b->space.used)
        sql_fail(w->db, "the disk is full, and no single share is left to give up");
}

static void apply_changes(writer *w) {
    write_batch *b = &w->batch;
    while (space_is_critical(&b->space) && prune_step(w))
        continue;
    b->count = commit(w, apply, b->count);
    b->committed = b->count > 0;
    b->behind |= !b->committed;
    if (b->committed)
        origin_advance(&w->origin, w->db);
    measure(w);
}

static void run(void *context) {
    writer *w = context;
    write_batch *b = &w->batch;
    for (uv_sem_wait(&w->lent); b->task != END_WRITER; uv_sem_wait(&w->lent)) {
        if (b->task == MAINTAIN)
            maintain(w);
        else
            apply_changes(w);
        if (b->behind != w->marked_behind)
            gaps_mark_behind(w->db, w->marked_behind = b->behind);
        bool committed = b->committed;
        uv_sem_post(&w->returned);
        uv_async_send(w->wake);
        if (committed) {
            checkpoint_if_due(&w->checkpointer, w->db);
            w->progress = clock_now();
        }
    }
}

static void record_start(writer *w, size_t rows) {
    (void)rows;
    store_start_free(w->start);
    gaps_check_last_start(w->db, clock_unix_time());
    leasing_record leasing = leasing_begin(w->db, origin_check(&w->origin, w->db));
    *w->start = store_begin(w->db);
    w->start->leasing = leasing;
    store_abandon_pending(w->db);
}

static void record_stop(writer *w, size_t rows) {
    (void)rows;
    store_abandon_pending(w->db);
    gaps_note_clean_stop(w->db, w->start->start_number);
}

static bool begin(writer *w, error *err) {
    sql_script(w->db, "PRAGMA temp_store = MEMORY; PRAGMA secure_delete = FAST");
    if (commit(w, record_start, 1) == 0)
        return FAIL(err, "%s", w->batch.failure.text);
    origin_advance(&w->origin, w->db);
    gaps_mark_behind(w->db, false);
    sql_script(w->db, "PRAGMA busy_timeout = 2000");
    uv_sem_init(&w->lent, 0);
    uv_sem_init(&w->returned, 0);
    int status = uv_thread_create(&w->thread, run, w);
    return status == 0 || FAIL(err, "cannot start its thread: %s", uv_strerror(status));
}

static void close_files(writer *w) {
    measure(w);
    sql_close(w->db);
    reserve_close(&w->reserve);
    origin_close(&w->origin);
}

bool writer_open(writer *w, const char *state_dir, uv_async_t *wake, store_start *start,
                 error *err) {
    w->wake = wake;
    w->start = start;
    w->db = schema_open_to_write(state_dir, err);
    if (!w->db)
        return false;
    origin_open(&w->origin, state_dir);
    if (reserve_open(&w->reserve, w->db, err) && begin(w, err))
        return true;
    close_files(w);
    return FAIL(err, "cannot record this start in the ledger: %s", err->text);
}

void writer_close(writer *w, bool clean) {
    w->batch.task = END_WRITER;
    uv_sem_post(&w->lent);
    uv_thread_join(&w->thread);
    checkpoint_close(&w->checkpointer);
    gaps_mark_behind(w->db, !clean);
    if (clean)
        commit(w, record_stop, 1);
    close_files(w);
    uv_sem_destroy(&w->lent);
    uv_sem_destroy(&w->returned);
}

void writer_lend(writer *w) {
    w->progress = clock_now();
    uv_sem_post(&w->lent);
}

bool writer_take_back(writer *w, bool wait) {
    if (wait)
        uv_sem_wait(&w->returned);
    return wait || uv_sem_trywait(&w->returned) == 0;
}
