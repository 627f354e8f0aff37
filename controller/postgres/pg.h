/* One PostgreSQL connection, used by one thread. Its first failure sticks for good: later
 * statements do nothing and give no rows, and closing it rolls back. Every wait can be interrupted.
 */
#pragma once

#include <libpq-fe.h>
#include <stdatomic.h>

#include "common/clock.h"
#include "common/error.h"
#include "common/number.h"

typedef struct pg pg;

typedef struct {
    duration timeout;                  /* for each statement */
    const _Atomic instant *give_up_at; /* another thread may bring it forward; or NULL */
} pg_limits;

/* The URL has passed pg_url_check(). A connection that could not be made is one that has failed. */
pg *pg_open(const char *url, pg_limits limits);
void pg_close(pg *db);

/* A statement and its parameters, which are all sent as text and never spliced into it. */
typedef struct {
    const char *text;
    const char *values[16]; /* up to the first NULL */
} pg_call;

#define PG(...) PG_PADDED(__VA_ARGS__, NULL)
#define PG_PADDED(text, ...) (&(pg_call){(text), {__VA_ARGS__}})
#define PG_INT(value) pg_digits((int64_t)(value), (char[NUMBER_TEXT_SIZE]){0})

char *pg_digits(int64_t value, char text[NUMBER_TEXT_SIZE]);

/* Each returns the number of rows, which can be read until the next statement. A script has no
 * parameters, and its rows are those of its last statement. */
int pg_run(pg *db, const pg_call *call);
int pg_script(pg *db, const char *script);

/* NULL, and a row that is not there, read as empty and as 0. */
const char *pg_text(const pg *db, int row, int column);
int64_t pg_number(const pg *db, int row, int column);

/* Fails as a statement would, unless one already has. */
void pg_fail(pg *db, const char *format, ...) PRINTF_LIKE(2, 3);

/* The cause, or NULL while all is well. */
const char *pg_failure(const pg *db);
