/* The thread that owns the ledger's connection. The loop lends it one batch at a time. */
#pragma once

#include <stdatomic.h>

#include "controller/ledger/change.h"
#include "controller/ledger/checkpoint.h"
#include "controller/ledger/origin.h"
#include "controller/ledger/space.h"

enum { BATCH_SIZE = 4096 };

/* The writer's from writer_lend() until writer_take_back() gives true, and the loop's otherwise. */
typedef struct {
    /* MAINTAIN measures the space, and prunes. It has transactions of its own, so that its failure
     * holds back no change. */
    enum { APPLY_CHANGES, MAINTAIN, END_WRITER } task;
    change *changes[BATCH_SIZE];
    size_t count; /* the writer lessens it when only the first of them fit */
    retention keep;
    bool expire; /* whether to look for shares that are too old */
    bool behind; /* shares have gone out ahead of their rows */

    bool committed;
    error failure;
    bool pruned;
    uint64_t given_up; /* single shares, for lack of room, since the start */
    disk_space space;
} write_batch;

typedef struct {
    write_batch batch;
    _Atomic instant progress; /* when it last finished with the disk, or was lent a batch */

    /* Its own. */
    sql *db;
    reserve reserve;
    origin origin;
    checkpointer checkpointer;
    bool marked_behind;
    uint64_t deleting;
    store_start *start;
    uv_thread_t thread;
    uv_sem_t lent, returned;
    uv_async_t *wake;
} writer;

/* For a zeroed writer. Records the start. `wake` is sent whenever a batch can be taken back. */
bool writer_open(writer *w, const char *state_dir, uv_async_t *wake, store_start *start,
                 error *err);

/* Without a batch lent. Only with `clean` does the next start find that nothing is missing. */
void writer_close(writer *w, bool clean);

void writer_lend(writer *w);
bool writer_take_back(writer *w, bool wait);

/* The most bytes that the ledger may use. */
int64_t writer_size_limit(const write_batch *b);
