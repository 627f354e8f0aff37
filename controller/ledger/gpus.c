#include "controller/ledger/gpus.h"

#include <string.h>

#include "common/memory.h"
#include "common/text.h"
#include "controller/ledger/interval.h"

ledger_gpu *gpus_load(sql *db, size_t *count) {
    int64_t most = 0;
    sql_number(db, SQL("SELECT count(*) FROM cards"), &most);
    ledger_gpu *gpus = must_alloc(most + 1, sizeof *gpus);
    sqlite3_stmt *rows = sql_query(db, SQL("SELECT rig, device, model, vendor, driver, memory,"
                                           " quarantined FROM cards ORDER BY rig, device"));
    for (*count = 0; sql_next(db, rows); ++*count) {
        ledger_gpu *stored_gpu = &gpus[*count];
        stored_gpu->rig = (uint64_t)sqlite3_column_int64(rows, 0);
        text_printable(stored_gpu->device, sizeof stored_gpu->device, sql_text(rows, 1));
        text_printable(stored_gpu->model, sizeof stored_gpu->model, sql_text(rows, 2));
        text_printable(stored_gpu->vendor, sizeof stored_gpu->vendor, sql_text(rows, 3));
        text_printable(stored_gpu->driver, sizeof stored_gpu->driver, sql_text(rows, 4));
        stored_gpu->memory_bytes = (uint64_t)sqlite3_column_int64(rows, 5);
        stored_gpu->quarantined = sqlite3_column_int64(rows, 6);
    }
    return gpus;
}

static bool is_among(const char *device, const ledger_gpu *gpus, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (strcmp(gpus[i].device, device) == 0)
            return true;
    }
    return false;
}

void gpus_store(sql *db, uint64_t rig, const ledger_gpu *gpus, size_t count) {
    sqlite3_stmt *known =
        sql_query(db, SQL("SELECT device FROM cards WHERE rig = ?", SQL_INT(rig)));
    while (sql_next(db, known)) {
        if (!is_among(sql_text(known, 0), gpus, count))
            interval_retire(db, rig, sql_text(known, 0), clock_unix_time());
    }
    sql_run(db, SQL("DELETE FROM cards WHERE rig = ?", SQL_INT(rig)));
    for (const ledger_gpu *stored_gpu = gpus; stored_gpu && stored_gpu < gpus + count; stored_gpu++)
        sql_run(db, SQL("INSERT INTO cards VALUES (?, ?, ?, ?, ?, ?, ?)", SQL_INT(rig),
                        SQL_TEXT(stored_gpu->device), SQL_TEXT(stored_gpu->model),
                        SQL_TEXT(stored_gpu->vendor), SQL_TEXT(stored_gpu->driver),
                        SQL_INT(stored_gpu->memory_bytes), SQL_INT(stored_gpu->quarantined)));
}
