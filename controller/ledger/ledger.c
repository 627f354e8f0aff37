/* Changes wait in one queue, which the loop's thread owns. It lends the front of the queue to the
 * writer as a batch, and whatever arrives during that commit forms the next. A batch that fails
 * stays where it is and is lent again, so the order on disk is always the order of the calls. */
#include "controller/ledger/ledger.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/log.h"
#include "common/memory.h"
#include "common/text.h"
#include "controller/ledger/cards.h"
#include "controller/ledger/prune.h"
#include "controller/ledger/schema.h"
#include "controller/ledger/store.h"

enum { BATCH_SIZE = 1024, RETRY_MS = 200, PRUNE_PAUSE_MS = 20, PRUNE_INTERVAL_MS = 600000 };

typedef enum {
    ADD_SHARE,
    SETTLE_SHARE,
    PUT_RIG,
    PUT_CARDS,
    REVOKE,
    PUT_PAUSE,
    END_PAUSE,
    CONFIRM,
    RESERVE,
    ADD_ROUND
} change_kind;

typedef struct change change;
struct change {
    change_kind kind;
    union {
        stored_share share; /* of a verdict, only the sequence, outcome and reason */
        ledger_rig rig;
        struct {
            uint64_t rig;
            ledger_card *items;
            size_t count;
        } cards;
        ledger_key key;
        ledger_pause pause;
        struct {
            uint8_t digest[32];
            uint64_t least, count;
        } block;
        ledger_round round;
    };

    /* The writer's answers. */
    bool took_effect;
    uint64_t first;

    /* The loop's alone. */
    change *next;
    instant made;
    ledger_added *added;
    ledger_reserved *reserved;
    void *context;
};

/* The writer's from `lent` being posted until it posts `returned`, and the loop's otherwise. */
typedef struct {
    sql *db;
    enum { APPLY_CHANGES, PRUNE, END_WRITER } task;
    change *changes[BATCH_SIZE];
    size_t count;
    uint64_t days_kept;
    bool pruned_any;
    bool committed;
    error failure;
} batch;

struct ledger {
    store_start start;
    uint64_t last_sequence, last_rig;

    change *oldest, *newest;
    change *unreported; /* the callbacks of those before it have run */
    size_t waiting;
    uint64_t lost;
    bool alarmed;
    error alarm;

    batch batch;
    bool writing, resting, closing;
    uint64_t days_kept;
    bool pruning_due;
    uv_thread_t writer;
    uv_sem_t lent, returned;
    uv_async_t wake;
    uv_timer_t patience, retry, pruning;
    int open_handles;
};

static void apply(sql *db, change *c) {
    switch (c->kind) {
    case ADD_SHARE:
        c->took_effect = store_add(db, &c->share);
        break;
    case SETTLE_SHARE:
        store_settle(db, c->share.sequence, c->share.outcome, c->share.reason);
        break;
    case PUT_RIG:
        store_put_rig(db, &c->rig);
        break;
    case PUT_CARDS:
        cards_store(db, c->cards.rig, c->cards.items, c->cards.count);
        break;
    case REVOKE:
        store_revoke(db, c->key);
        break;
    case PUT_PAUSE:
    case END_PAUSE:
        store_put_pause(db, &c->pause, c->kind == PUT_PAUSE);
        break;
    case CONFIRM:
        c->took_effect = true;
        break;
    case RESERVE:
        c->took_effect =
            store_reserve(db, c->block.digest, c->block.least, c->block.count, &c->first);
        break;
    case ADD_ROUND:
        round_store(db, &c->round);
        break;
    }
}

static void run_writer(void *context) {
    ledger *books = context;
    batch *b = &books->batch;
    for (uv_sem_wait(&books->lent); b->task != END_WRITER; uv_sem_wait(&books->lent)) {
        sql_script(b->db, "BEGIN IMMEDIATE");
        for (size_t i = 0; i < b->count; i++)
            apply(b->db, b->changes[i]);
        if (b->task == PRUNE)
            b->pruned_any = prune_step(b->db, clock_unix_time(), b->days_kept);
        b->committed = sql_end(b->db, &b->failure);
        uv_sem_post(&books->returned);
        uv_async_send(&books->wake);
    }
}

static bool start_writer(ledger *books, error *err) {
    uv_sem_init(&books->lent, 0);
    uv_sem_init(&books->returned, 0);
    int status = uv_thread_create(&books->writer, run_writer, books);
    return status == 0 || FAIL(err, "cannot start its thread: %s", uv_strerror(status));
}

/* Pruning has transactions of its own, so that its failure holds back no change. */
static void lend_batch(ledger *books) {
    batch *b = &books->batch;
    b->task = books->pruning_due && !books->closing ? PRUNE : APPLY_CHANGES;
    b->days_kept = books->days_kept;
    books->pruning_due = false;
    b->count = 0;
    for (change *c = books->oldest; b->task != PRUNE && c && b->count < BATCH_SIZE; c = c->next)
        b->changes[b->count++] = c;
    books->writing = true;
    uv_sem_post(&books->lent);
}

static void report_next(ledger *books, bool stored) {
    change *c = books->unreported;
    books->unreported = c->next;
    if (c->added && !stored)
        c->added(c->context, LEDGER_LATE);
    else if (c->added)
        c->added(c->context, c->took_effect ? LEDGER_STORED : LEDGER_KNOWN);
    else if (c->reserved)
        c->reserved(c->context, stored && c->took_effect, stored ? c->first : 0);
}

static void report_all_late(ledger *books) {
    while (books->unreported)
        report_next(books, false);
}

static void drop_oldest(ledger *books) {
    change *c = books->oldest;
    books->oldest = c->next;
    books->waiting--;
    if (c->kind == ADD_ROUND)
        round_free(&c->round);
    if (c->kind == PUT_CARDS)
        free(c->cards.items);
    free(c);
}

static void raise_alarm(ledger *books, const char *cause) {
    if (!books->alarmed || strcmp(cause, books->alarm.text) != 0)
        log_error("the ledger is behind: %s; shares still go to the pools, and up to %d rows wait "
                  "in memory",
                  cause, LEDGER_MOST_WAITING);
    books->alarmed = true;
    error_set(&books->alarm, "%s", cause);
}

static bool is_overdue(const change *c) {
    return c && clock_now() - c->made >= LEDGER_PATIENCE;
}

static void schedule(ledger *books);

static void on_pruning_due(uv_timer_t *timer) {
    ledger *books = timer->data;
    books->pruning_due = true;
    schedule(books);
}

static void finish_pruning(ledger *books) {
    const batch *b = &books->batch;
    if (!b->committed)
        log_warning("cannot prune old shares: %s; trying again in ten minutes", b->failure.text);
    bool more = (b->committed && b->pruned_any) || b->days_kept != books->days_kept;
    uv_timer_start(&books->pruning, on_pruning_due, more ? PRUNE_PAUSE_MS : PRUNE_INTERVAL_MS, 0);
    books->writing = false;
}

/* Takes back the batch that the writer has returned. */
static bool finish_batch(ledger *books) {
    const batch *b = &books->batch;
    if (b->task == PRUNE) {
        finish_pruning(books);
        return true;
    }
    if (!b->committed)
        raise_alarm(books, b->failure.text);
    for (size_t i = 0; b->committed && i < b->count; i++) {
        if (books->unreported == books->oldest)
            report_next(books, true);
        drop_oldest(books);
    }
    books->writing = false;
    if (b->committed && books->alarmed && !is_overdue(books->oldest)) {
        books->alarmed = false;
        log_info("the ledger has caught up; %" PRIu64 " rows were lost since the start",
                 books->lost);
    }
    return b->committed;
}

static void on_patience(uv_timer_t *timer);

/* Starts whatever the queue now calls for. Runs no callback. */
static void schedule(ledger *books) {
    if (books->closing)
        return;
    if ((books->oldest || books->pruning_due) && !books->writing && !books->resting)
        lend_batch(books);
    /* The timer may be early, being set for a change since committed: then it is set again. */
    if (books->oldest && !books->alarmed && !uv_is_active((uv_handle_t *)&books->patience)) {
        duration left = books->oldest->made + LEDGER_PATIENCE - clock_now();
        uv_timer_start(&books->patience, on_patience, MAX(left / MILLISECOND, 1), 0);
    }
    if (books->unreported && books->alarmed)
        uv_async_send(&books->wake);
}

static void on_retry(uv_timer_t *timer) {
    ledger *books = timer->data;
    books->resting = false;
    schedule(books);
}

static void attend(ledger *books) {
    if (books->writing && uv_sem_trywait(&books->returned) == 0) {
        books->resting = !finish_batch(books);
        if (books->resting)
            uv_timer_start(&books->retry, on_retry, RETRY_MS, 0);
    }
    if (!books->alarmed && is_overdue(books->oldest))
        raise_alarm(books, "a commit has waited over 250 ms for the disk or for another program");
    if (books->alarmed)
        report_all_late(books);
    schedule(books);
}

static void on_patience(uv_timer_t *timer) {
    attend(timer->data);
}

static void on_wake(uv_async_t *wake) {
    attend(wake->data);
}

static change *new_change(change_kind kind) {
    change *c = must_alloc(1, sizeof *c);
    c->kind = kind;
    c->made = clock_now();
    return c;
}

static void enqueue(ledger *books, change *c) {
    if (books->oldest)
        books->newest->next = c;
    else
        books->oldest = c;
    books->newest = c;
    if (!books->unreported)
        books->unreported = c;
    books->waiting++;
    schedule(books);
}

ledger *ledger_open(uv_loop_t *loop, const char *state_dir, error *err) {
    sql *db = schema_open_to_write(state_dir, err);
    if (!db)
        return NULL;
    ledger *books = must_alloc(1, sizeof *books);
    sql_script(db, "BEGIN IMMEDIATE");
    books->start = store_begin(db);
    store_abandon_pending(db);
    sql_script(db, "PRAGMA busy_timeout = 1000");
    books->last_sequence = books->start.last_sequence;
    books->last_rig = books->start.last_rig;
    books->batch.db = db;
    if (!sql_end(db, err) || !start_writer(books, err)) {
        error_set(err, "cannot record this start in the ledger: %s", err->text);
        sql_close(db);
        store_start_free(&books->start);
        free(books);
        return NULL;
    }
    uv_async_init(loop, &books->wake, on_wake);
    uv_timer_init(loop, &books->patience);
    uv_timer_init(loop, &books->retry);
    uv_timer_init(loop, &books->pruning);
    books->wake.data = books->patience.data = books->retry.data = books->pruning.data = books;
    books->open_handles = 4;
    return books;
}

/* Commits the queue, and gives up at the second failure. */
static void drain(ledger *books) {
    for (int failures = 0; (books->oldest || books->writing) && failures < 2;) {
        if (!books->writing)
            lend_batch(books);
        uv_sem_wait(&books->returned);
        failures += !finish_batch(books);
    }
    report_all_late(books);
}

static void on_closed(uv_handle_t *handle) {
    ledger *books = handle->data;
    if (--books->open_handles == 0)
        free(books);
}

bool ledger_close(ledger *books) {
    books->closing = true;
    drain(books);
    books->batch.task = END_WRITER;
    uv_sem_post(&books->lent);
    uv_thread_join(&books->writer);

    bool whole = books->waiting == 0 && books->lost == 0;
    if (!whole)
        log_error("the ledger is incomplete: %s; rows and verdicts lost: %" PRIu64,
                  books->alarm.text, books->waiting + books->lost);
    if (books->waiting == 0) {
        error err; /* If this fails, the next start does it. */
        sql_script(books->batch.db, "BEGIN IMMEDIATE");
        store_abandon_pending(books->batch.db);
        sql_end(books->batch.db, &err);
    }
    while (books->oldest)
        drop_oldest(books);
    sql_close(books->batch.db);
    store_start_free(&books->start);
    uv_sem_destroy(&books->lent);
    uv_sem_destroy(&books->returned);
    uv_close((uv_handle_t *)&books->wake, on_closed);
    uv_close((uv_handle_t *)&books->patience, on_closed);
    uv_close((uv_handle_t *)&books->retry, on_closed);
    uv_close((uv_handle_t *)&books->pruning, on_closed);
    return whole;
}

void ledger_keep(ledger *books, uint64_t days) {
    books->days_kept = days;
    uv_timer_start(&books->pruning, on_pruning_due, 0, 0);
}

uint64_t ledger_start_number(const ledger *books) {
    return books->start.start_number;
}

const ledger_rig *ledger_known_rigs(const ledger *books, size_t *count) {
    *count = books->start.rig_count;
    return books->start.rigs;
}

const void *ledger_revoked_keys(const ledger *books, size_t *count) {
    *count = books->start.revoked_count;
    return books->start.revoked;
}

const ledger_pause *ledger_known_pauses(const ledger *books, size_t *count) {
    *count = books->start.pause_count;
    return books->start.pauses;
}

const ledger_debt *ledger_known_debts(const ledger *books, size_t *count) {
    *count = books->start.debt_count;
    return books->start.debts;
}

ledger_card *ledger_take_known_cards(ledger *books, size_t *count) {
    ledger_card *cards = books->start.cards;
    books->start.cards = NULL;
    *count = books->start.card_count;
    return cards;
}

void ledger_put_cards(ledger *books, uint64_t rig, ledger_card *cards, size_t count) {
    change *c = new_change(PUT_CARDS);
    c->cards.rig = rig;
    c->cards.items = cards;
    c->cards.count = count;
    enqueue(books, c);
}

void ledger_put_pause(ledger *books, const ledger_pause *record, bool in_force) {
    change *c = new_change(in_force ? PUT_PAUSE : END_PAUSE);
    c->pause = *record;
    enqueue(books, c);
}

void ledger_put_rig(ledger *books, ledger_rig *rig) {
    if (rig->id == 0)
        rig->id = ++books->last_rig;
    change *c = new_change(PUT_RIG);
    c->rig = *rig;
    enqueue(books, c);
}

void ledger_revoke(ledger *books, const ledger_key key) {
    change *c = new_change(REVOKE);
    memcpy(c->key, key, sizeof c->key);
    enqueue(books, c);
}

void ledger_confirm(ledger *books, ledger_added *done, void *context) {
    change *c = new_change(CONFIRM);
    c->added = done;
    c->context = context;
    enqueue(books, c);
}

uint64_t ledger_add(ledger *books, const ledger_share *share, ledger_added *done, void *context) {
    if (books->waiting >= LEDGER_MOST_WAITING) {
        /* At 1, 2, 4, 8... so that the log does not fill what is left of the disk. */
        books->lost++;
        if ((books->lost & (books->lost - 1)) == 0)
            log_error("the ledger's memory is full, and rows are being lost: %" PRIu64 " so far",
                      books->lost);
        return 0;
    }
    change *c = new_change(ADD_SHARE);
    store_copy_share(&c->share, share);
    c->share.sequence = ++books->last_sequence;
    c->share.start = books->start.start_number;
    c->added = done;
    c->context = context;
    enqueue(books, c);
    return books->last_sequence;
}

/* Verdicts are never refused: each belongs to a row that was admitted, which bounds them. */
void ledger_settle(ledger *books, uint64_t sequence, outcome verdict, const char *reason) {
    if (sequence == 0)
        return;
    change *c = new_change(SETTLE_SHARE);
    c->share.sequence = sequence;
    c->share.outcome = verdict;
    text_copy(c->share.reason, sizeof c->share.reason, reason ? reason : "");
    enqueue(books, c);
}

void ledger_add_round(ledger *books, const ledger_round *round) {
    change *c = new_change(ADD_ROUND);
    c->round = *round;
    enqueue(books, c);
}

bool ledger_reserve(ledger *books, const uint8_t digest[32], uint64_t least, uint64_t count,
                    ledger_reserved *done, void *context) {
    if (books->alarmed)
        return false;
    change *c = new_change(RESERVE);
    memcpy(c->block.digest, digest, sizeof c->block.digest);
    c->block.least = least;
    c->block.count = count;
    c->reserved = done;
    c->context = context;
    enqueue(books, c);
    return true;
}

ledger_health ledger_get_health(const ledger *books) {
    return (ledger_health){books->alarmed ? books->alarm.text : NULL, books->waiting, books->lost};
}
