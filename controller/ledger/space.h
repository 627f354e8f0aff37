/* The ledger's space on its disk. A reserve is allocated past the ends of the database and of its
 * log, where no other program can take it and SQLite needs no telling to use it. */
#pragma once

#include "controller/ledger/records.h"
#include "controller/ledger/sql.h"

/* SQLite cuts a log that has grown past this, when it starts anew. */
#define MAX_IDLE_LOG_SIZE (INT64_C(64) << 20)

typedef struct {
    int file;
    int64_t goal; /* allocated up to here, when it was last tried */
} reserve_file;

typedef struct {
    reserve_file database, log;
    int index; /* the log's */
} reserve;

/* In bytes. */
typedef struct {
    int64_t size, used;           /* of the database, with and without its free pages */
    int64_t disk_size, disk_free; /* the reserve is not free */
    int64_t reserve;              /* what the database should have to grow into */
    int64_t left;                 /* what it has, in its files and on the disk together */
} disk_space;

/* For the writer's connection. The reserve stays when the program ends. Close it after every
 * connection: closing a file ends all of the process's locks on it. */
bool reserve_open(reserve *r, sql *db, error *err);
void reserve_close(reserve *r);

/* Refills the reserve as far as the disk allows. Within a transaction, that one's pages count. */
disk_space reserve_refill(reserve *r, sql *db);

/* Each of these is worse than the one before. */
bool space_is_short(const disk_space *now);    /* local proofs must go */
bool space_is_critical(const disk_space *now); /* any single share must go */
bool space_is_gone(const disk_space *now);     /* the rest is for recording a start */

/* Starts zeroed. */
typedef struct {
    ledger_space latest;
    error low;
    uint64_t logged_given_up;
    instant next_warning, next_loss_warning;
} space_watch;

/* Tells the operator that the space is running out, and what that has cost. */
void space_note(space_watch *watch, const disk_space *measured, int64_t limit, uint64_t given_up,
                instant now);
