#include "controller/ledger/sql.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "controller/model/credit.h"

enum { MAX_STATEMENTS = 128 };

struct sql {
    sqlite3 *handle;
    char *path;
    struct {
        const char *text;
        sqlite3_stmt *compiled;
    } statements[MAX_STATEMENTS];
    size_t statement_count;
    bool failed;
    error cause;
    sqlite3_io_methods file_methods, log_methods;
    int log_pages;
};

void sql_fail(sql *db, const char *format, ...) {
    if (db->failed)
        return;
    db->failed = true;
    va_list values;
    va_start(values, format);
    vsnprintf(db->cause.text, sizeof db->cause.text, format, values);
    va_end(values);
}

static bool check(sql *db, int status) {
    if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE)
        return true;
    int cause = sqlite3_system_errno(db->handle);
    if (cause && (status == SQLITE_IOERR || status == SQLITE_CANTOPEN))
        sql_fail(db, "%s (%s)", sqlite3_errmsg(db->handle), strerror(cause));
    else
        sql_fail(db, "%s", sqlite3_errmsg(db->handle));
    return false;
}

/* SQLite's own arithmetic ends at 2^63, so credit is stored as decimal text. */
static void give_credit(sqlite3_context *call, credit value) {
    char text[CREDIT_TEXT_SIZE];
    sqlite3_result_text(call, credit_format(value, text), -1,
                        SQLITE_TRANSIENT); // NOLINT(performance-no-int-to-ptr): SQLite's
}

static void combine_credit(sqlite3_context *call, sqlite3_value **values, bool subtract) {
    const char *left = (const char *)sqlite3_value_text(values[0]);
    const char *right = (const char *)sqlite3_value_text(values[1]);
    credit a = 0;
    credit b = 0;
    /* A total that was tampered with must not stop the ledger. It stays as it is, to be found. */
    if (left && right && credit_parse(left, &a) && credit_parse(right, &b))
        give_credit(call, subtract ? a - b : a + b);
    else
        sqlite3_result_value(call, values[0]);
}

static void add_credit(sqlite3_context *call, int count, sqlite3_value **values) {
    (void)count;
    combine_credit(call, values, false);
}

static void subtract_credit(sqlite3_context *call, int count, sqlite3_value **values) {
    (void)count;
    combine_credit(call, values, true);
}

typedef struct {
    uint8_t sum[sizeof(credit)]; /* SQLite aligns its memory to 8 bytes only */
    bool damaged;
} credit_sum;

static void sum_credit(sqlite3_context *call, int count, sqlite3_value **values) {
    (void)count;
    credit_sum *state = sqlite3_aggregate_context(call, sizeof *state);
    const char *text = (const char *)sqlite3_value_text(values[0]);
    credit sum = 0;
    credit value = 0;
    if (!state)
        return;
    memcpy(&sum, state->sum, sizeof sum);
    state->damaged |= !text || !credit_parse(text, &value);
    sum += value;
    memcpy(state->sum, &sum, sizeof sum);
}

static void finish_sum(sqlite3_context *call) {
    const credit_sum *state = sqlite3_aggregate_context(call, sizeof *state);
    credit sum = 0;
    if (!state || state->damaged) {
        sqlite3_result_text(call, "unreadable", -1, SQLITE_STATIC);
        return;
    }
    memcpy(&sum, state->sum, sizeof sum);
    give_credit(call, sum);
}

char *sql_file_name(const char *path) {
    return must_format("%s%s", *path == '/' ? "" : "./", path);
}

sql *sql_open(const char *path, int flags, error *err) {
    sql *db = must_alloc(1, sizeof *db);
    db->path = must_copy(path);
    char *name = sql_file_name(path);
    if (check(db, sqlite3_open_v2(name, &db->handle, flags | SQLITE_OPEN_NOMUTEX, NULL))) {
        check(db, sqlite3_create_function(db->handle, "credit_add", 2, SQLITE_UTF8, NULL,
                                          add_credit, NULL, NULL));
        check(db, sqlite3_create_function(db->handle, "credit_subtract", 2, SQLITE_UTF8, NULL,
                                          subtract_credit, NULL, NULL));
        check(db, sqlite3_create_function(db->handle, "credit_sum", 1, SQLITE_UTF8, NULL, NULL,
                                          sum_credit, finish_sum));
    }
    free(name);
    if (!db->failed)
        return db;
    error_set(err, "%s: %s", path, db->cause.text);
    sql_close(db);
    return NULL;
}

/* Only the last connection's close cuts a log to nothing. One without a header is as empty. */
static int void_log(sqlite3_file *file, sqlite3_int64 size) {
    static const uint8_t blank[32];
    (void)size;
    return file->pMethods->xWrite(file, blank, sizeof blank, 0);
}

void sql_close(sql *db) {
    if (!db)
        return;
    for (size_t i = 0; i < db->statement_count; i++)
        sqlite3_finalize(db->statements[i].compiled);
    sqlite3_file *log = NULL;
    if (db->file_methods.iVersion > 0)
        sqlite3_file_control(db->handle, "main", SQLITE_FCNTL_JOURNAL_POINTER, (void *)&log);
    if (log && log->pMethods) {
        db->log_methods = *log->pMethods;
        db->log_methods.xTruncate = void_log;
        log->pMethods = &db->log_methods;
    }
    sqlite3_close(db->handle);
    free(db->path);
    free(db);
}

const char *sql_path(const sql *db) {
    return db->path;
}

static int keep_size(sqlite3_file *file, sqlite3_int64 size) {
    (void)file, (void)size;
    return SQLITE_OK;
}

static int note_log_pages(void *context, sqlite3 *handle, const char *name, int pages) {
    (void)handle, (void)name;
    ((sql *)context)->log_pages = pages;
    return SQLITE_OK;
}

/* Each checkpoint ends by cutting the file to its size, which frees what is allocated past it. */
void sql_manage_files(sql *db) {
    sqlite3_file *file = NULL;
    sqlite3_file_control(db->handle, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file);
    db->file_methods = *file->pMethods;
    db->file_methods.xTruncate = keep_size;
    file->pMethods = &db->file_methods;
    sqlite3_file_control(db->handle, "main", SQLITE_FCNTL_PERSIST_WAL, &(int){1});
    sqlite3_wal_hook(db->handle, note_log_pages, db);
}

int sql_log_pages(const sql *db) {
    return db->log_pages;
}

int sql_checkpoint(sql *db, int mode) {
    int copied = 0;
    sqlite3_wal_checkpoint_v2(db->handle, "main", mode, NULL, &copied);
    return MAX(copied, 0);
}

bool sql_has_failed(const sql *db) {
    return db->failed;
}

void sql_script(sql *db, const char *script) {
    if (!db->failed)
        check(db, sqlite3_exec(db->handle, script, NULL, NULL, NULL));
}

static sqlite3_stmt *compile(sql *db, const char *text) {
    for (size_t i = 0; i < db->statement_count; i++) {
        if (db->statements[i].text == text)
            return db->statements[i].compiled;
    }
    if (db->statement_count == MAX_STATEMENTS)
        abort(); /* The texts are the program's constants, so any test finds this. */
    sqlite3_stmt *compiled = NULL;
    if (!check(db, sqlite3_prepare_v2(db->handle, text, -1, &compiled, NULL)))
        return NULL;
    db->statements[db->statement_count].text = text;
    db->statements[db->statement_count++].compiled = compiled;
    return compiled;
}

static int bind_value(sqlite3_stmt *statement, int place, const sql_value *value) {
    if (value->type == SQLITE_INTEGER)
        return sqlite3_bind_int64(statement, place, value->number);
    if (value->type == SQLITE_TEXT)
        return sqlite3_bind_text(statement, place, value->bytes, -1, SQLITE_STATIC);
    return sqlite3_bind_blob(statement, place, value->bytes, (int)value->number, SQLITE_STATIC);
}

sqlite3_stmt *sql_query(sql *db, const sql_call *call) {
    sqlite3_stmt *statement = db->failed ? NULL : compile(db, call->text);
    if (!statement)
        return NULL;
    sqlite3_reset(statement);
    for (size_t i = 0; i < COUNT_OF(call->values) && call->values[i].type; i++)
        check(db, bind_value(statement, (int)i + 1, &call->values[i]));
    return statement;
}

bool sql_next(sql *db, sqlite3_stmt *rows) {
    if (db->failed)
        return false;
    int status = sqlite3_step(rows);
    check(db, status);
    return status == SQLITE_ROW;
}

void sql_run(sql *db, const sql_call *call) {
    sql_next(db, sql_query(db, call));
}

bool sql_number(sql *db, const sql_call *call, int64_t *number) {
    sqlite3_stmt *rows = sql_query(db, call);
    bool found = sql_next(db, rows);
    if (found)
        *number = sqlite3_column_int64(rows, 0);
    sqlite3_reset(rows);
    return found;
}

void *sql_load(sql *db, const sql_call *call, sql_row_reader *read, size_t item_size,
               size_t *count) {
    size_t capacity = 1;
    char *items = must_alloc(capacity, item_size);
    *count = 0;
    for (sqlite3_stmt *rows = sql_query(db, call); sql_next(db, rows);) {
        if (*count == capacity)
            items = must_resize(items, capacity *= 2, item_size);
        *count += read(rows, memset(items + *count * item_size, 0, item_size));
    }
    return items;
}

const char *sql_text(sqlite3_stmt *rows, int column) {
    const char *text = (const char *)sqlite3_column_text(rows, column);
    return text ? text : "";
}

bool sql_end(sql *db, error *err) {
    for (size_t i = 0; i < db->statement_count; i++)
        sqlite3_reset(db->statements[i].compiled);
    if (!sqlite3_get_autocommit(db->handle))
        sql_script(db, "COMMIT");
    if (!db->failed)
        return true;
    sqlite3_exec(db->handle, "ROLLBACK", NULL, NULL, NULL); /* SQLite may have done so already. */
    db->failed = false;
    return FAIL(err, "%s: %s", db->path, db->cause.text);
}
