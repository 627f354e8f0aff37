#include "controller/ledger/debts.h"

#include <stdio.h>

#include "common/memory.h"
#include "common/text.h"

enum { REAL_TEXT_SIZE = 32 };

ledger_debt *debts_load(sql *db, size_t *count) {
    int64_t most = 0;
    sql_number(db, SQL("SELECT count(*) FROM fee_debts"), &most);
    ledger_debt *debts = must_alloc(most + 1, sizeof *debts);
    sqlite3_stmt *rows =
        sql_query(db, SQL("SELECT rig, device, algorithm, owed, due FROM fee_debts"));
    for (*count = 0; sql_next(db, rows);) {
        size_t index = algorithm_index(sql_text(rows, 2));
        if (index == algorithm_count())
            continue;
        ledger_debt *debt = &debts[(*count)++];
        *debt = (ledger_debt){.rig = (uint64_t)sqlite3_column_int64(rows, 0),
                              .algorithm = algorithm_at(index),
                              .owed = sqlite3_column_double(rows, 3),
                              .due = sqlite3_column_double(rows, 4)};
        text_printable(debt->device, sizeof debt->device, sql_text(rows, 1));
    }
    return debts;
}

/* The column turns it back into a number. */
static char *real_text(double value, char text[REAL_TEXT_SIZE]) {
    snprintf(text, REAL_TEXT_SIZE, "%.17g", value);
    return text;
}

void debts_store(sql *db, const ledger_debt *debts, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const ledger_debt *debt = &debts[i];
        char texts[2][REAL_TEXT_SIZE];
        if (i == 0 || debts[i - 1].rig != debt->rig)
            sql_run(db, SQL("DELETE FROM fee_debts WHERE rig = ?", SQL_INT(debt->rig)));
        if (debt->algorithm)
            sql_run(db,
                    SQL("INSERT INTO fee_debts VALUES (?1, ?2, ?3, ?4, ?5)"
                        " ON CONFLICT (rig, device, algorithm)"
                        " DO UPDATE SET owed = owed + ?4, due = due + ?5",
                        SQL_INT(debt->rig), SQL_TEXT(debt->device), SQL_TEXT(debt->algorithm->name),
                        SQL_TEXT(real_text(debt->owed, texts[0])),
                        SQL_TEXT(real_text(debt->due, texts[1]))));
    }
}
