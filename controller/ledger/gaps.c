#include "controller/ledger/gaps.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/log.h"
#include "common/memory.h"
#include "controller/ledger/losses.h"

static char *mark_path(const sql *db) {
    return must_format("%s-behind", sql_path(db));
}

void gaps_mark_behind(const sql *db, bool behind) {
    char *path = mark_path(db);
    int file = behind ? open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (file >= 0)
        close(file);
    if (!behind)
        unlink(path);
    free(path);
}

static void add(sql *db, unix_time first, unix_time last, const char *cause) {
    sql_run(db, SQL("INSERT INTO gaps (first, last, cause) VALUES (?, ?, ?)", SQL_INT(first),
                    SQL_INT(MAX(last, first + 1)), SQL_TEXT(cause)));
}

void gaps_check_last_start(sql *db, unix_time now) {
    unix_time first = 0;
    if (!sql_number(db,
                    SQL("SELECT time FROM starts"
                        " WHERE number = (SELECT max(number) FROM starts) AND NOT stopped"),
                    &first))
        return;
    unix_time counted = losses_counted(db).to;
    first = MAX(first, counted);
    char *path = mark_path(db);
    bool behind = access(path, F_OK) == 0;
    free(path);
    add(db, first, now, behind ? "disk" : "crash");
    char time[TIME_TEXT_SIZE];
    log_warning("the last run %s; the ledger marks a gap from %s until now",
                behind ? "ended while rows waited for the disk" : "has no clean stop",
                clock_format(first, time));
}

void gaps_note_clean_stop(sql *db, uint64_t start_number) {
    sql_run(db, SQL("UPDATE starts SET stopped = 1 WHERE number = ?", SQL_INT(start_number)));
}

void gaps_add(sql *db, unix_time first, unix_time last) {
    add(db, first, last, "disk");
}

void gaps_walk(sql *db, period when, gap_visitor *visit, void *context) {
    sqlite3_stmt *rows = sql_query(db, SQL("SELECT first, last, cause FROM gaps"
                                           " WHERE last >= ? AND first < ? ORDER BY first",
                                           SQL_INT(when.from), SQL_INT(when.to)));
    while (sql_next(db, rows))
        visit(context, (period){sqlite3_column_int64(rows, 0), sqlite3_column_int64(rows, 1)},
              sql_text(rows, 2));
}
