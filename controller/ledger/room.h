/* The ledger's room on its disk. A reserve is allocated past the ends of the database and of its
 * log, where no other program can take it and SQLite needs no telling to use it. */
#pragma once

#include <stdbool.h>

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
} room;

/* For the writer's connection. The reserve stays when the program ends. Close it after every
 * connection: closing a file ends all of the process's locks on it. */
bool reserve_open(reserve *r, sql *db, error *err);
void reserve_close(reserve *r);

/* Refills the reserve as far as the disk allows. Within a transaction, that one's pages count. */
room reserve_refill(reserve *r, sql *db);

/* Each of these is worse than the one before. */
bool room_is_low(const room *now);      /* time to tell the operator */
bool room_is_short(const room *now);    /* local proofs must go */
bool room_is_critical(const room *now); /* any single share must go */
bool room_is_gone(const room *now);     /* the rest is for recording a start */
