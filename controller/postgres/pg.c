#include "controller/postgres/pg.h"

#include <ctype.h>
#include <curl/curl.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "controller/config/postgres_url.h"

enum { POLL_MS = 50 };

struct pg {
    PGconn *handle;
    PGresult *rows;
    pg_limits limits;
    bool failed;
    error cause;
};

/* libpq's messages run over several indented lines. */
static void join_lines(char *text) {
    char *out = text;
    for (const char *at = text; *at; at++) {
        if (!isspace((unsigned char)*at))
            *out++ = *at;
        else if (at[1] && !isspace((unsigned char)at[1]))
            *out++ = ' ';
    }
    *out = '\0';
}

void pg_fail(pg *db, const char *format, ...) {
    if (db->failed)
        return;
    db->failed = true;
    va_list values;
    va_start(values, format);
    vsnprintf(db->cause.text, sizeof db->cause.text, format, values);
    va_end(values);
    join_lines(db->cause.text);
}

const char *pg_failure(const pg *db) {
    return db->failed ? db->cause.text : NULL;
}

static void fail_as_libpq_says(pg *db) {
    pg_fail(db, "%s", PQerrorMessage(db->handle));
}

static bool is_interrupted(pg *db) {
    if (db->limits.give_up_at && clock_now() >= *db->limits.give_up_at)
        pg_fail(db, "it was interrupted");
    return db->failed;
}

/* Waits a short while for the socket. It fails once the time is up. */
static void await(pg *db, short events, instant began) {
    if (clock_now() - began >= db->limits.timeout)
        pg_fail(db, "the server has not answered in %" PRId64 " s", db->limits.timeout / SECOND);
    if (!is_interrupted(db))
        poll(&(struct pollfd){PQsocket(db->handle), events, 0}, 1, POLL_MS);
}

static void ignore_notice(void *context, const char *message) {
    (void)context, (void)message;
}

/* Only libpq's blocking connect skips a host that hangs, and nothing interrupts it. So it
 * has a thread of its own. Whichever of the two threads leaves last frees the attempt. */
typedef struct {
    char *url;
    PGconn *handle;
    atomic_bool one_has_left;
} attempt;

static void leave(attempt *a) {
    if (!atomic_exchange(&a->one_has_left, true))
        return;
    PQfinish(a->handle);
    free(a->url);
    free(a);
}

static void *run_attempt(void *context) {
    attempt *a = context;
    bool verify = pg_url_needs_verifying(a->url);
    const char *authorities = getenv("PGSSLROOTCERT");
    if (verify && !authorities)
        authorities = curl_version_info(CURLVERSION_NOW)->cainfo;
    /* The URL overrides what comes before it. */
    const char *const keywords[] = {"fallback_application_name",
                                    "connect_timeout",
                                    "tcp_user_timeout",
                                    "sslmode",
                                    "sslrootcert",
                                    "dbname",
                                    "client_encoding",
                                    NULL};
    const char *const values[] = {"rookery",   "10",   "10000", verify ? "verify-full" : NULL,
                                  authorities, a->url, "UTF8",  NULL};
    a->handle = PQconnectdbParams(keywords, values, true);
    leave(a);
    return NULL;
}

pg *pg_open(const char *url, pg_limits limits) {
    pg *db = must_alloc(1, sizeof *db);
    db->limits = limits;
    attempt *a = must_alloc(1, sizeof *a);
    a->url = must_copy(url);
    pthread_t thread;
    int status = pthread_create(&thread, NULL, run_attempt, a);
    if (status == 0) {
        pthread_detach(thread);
    } else {
        pg_fail(db, "cannot start a thread: %s", strerror(status));
        a->one_has_left = true;
    }
    while (!is_interrupted(db) && !a->one_has_left)
        poll(NULL, 0, POLL_MS);
    if (!db->failed) {
        db->handle = a->handle;
        a->handle = NULL;
        PQsetNoticeProcessor(db->handle, ignore_notice, NULL);
    }
    leave(a);
    if (PQstatus(db->handle) != CONNECTION_OK || PQsetnonblocking(db->handle, true) != 0)
        fail_as_libpq_says(db);
    return db;
}

void pg_close(pg *db) {
    if (!db)
        return;
    PQclear(db->rows);
    PQfinish(db->handle);
    free(db);
}

/* Sends what is unsent, and reads until a result is whole. NULL follows the last, or a failure. */
static PGresult *next_result(pg *db, instant began) {
    while (!db->failed) {
        int unsent = PQflush(db->handle);
        if (unsent == 0 && !PQisBusy(db->handle))
            return PQgetResult(db->handle);
        /* It reads whether ready or not: TLS may hold bytes where poll() cannot see them. */
        await(db, unsent ? POLLIN | POLLOUT : POLLIN, began);
        if (unsent < 0 || !PQconsumeInput(db->handle))
            fail_as_libpq_says(db);
    }
    return NULL;
}

static int collect(pg *db, bool sent) {
    if (!sent)
        fail_as_libpq_says(db);
    instant began = clock_now();
    for (PGresult *result = next_result(db, began); result; result = next_result(db, began)) {
        PQclear(db->rows);
        db->rows = result;
        const char *brief = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
        if (PQresultStatus(result) != PGRES_TUPLES_OK && PQresultStatus(result) != PGRES_COMMAND_OK)
            pg_fail(db, "%s", brief ? brief : PQresultErrorMessage(result));
    }
    return db->failed ? 0 : PQntuples(db->rows);
}

int pg_run(pg *db, const pg_call *call) {
    int count = 0;
    while (count < (int)COUNT_OF(call->values) && call->values[count])
        count++;
    return collect(db, !db->failed && PQsendQueryParams(db->handle, call->text, count, NULL,
                                                        call->values, NULL, NULL, 0));
}

int pg_script(pg *db, const char *script) {
    return collect(db, !db->failed && PQsendQuery(db->handle, script));
}

const char *pg_text(const pg *db, int row, int column) {
    const char *text = db->failed ? NULL : PQgetvalue(db->rows, row, column);
    return text ? text : "";
}

int64_t pg_number(const pg *db, int row, int column) {
    return strtoll(pg_text(db, row, column), NULL, 10);
}

char *pg_digits(int64_t value, char text[NUMBER_TEXT_SIZE]) {
    snprintf(text, NUMBER_TEXT_SIZE, "%" PRId64, value);
    return text;
}
