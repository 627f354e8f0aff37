#include "controller/ledger/gpus.h"

#include <string.h>

#include "common/memory.h"
#include "common/text.h"
#include "controller/ledger/interval.h"

ledger_card *cards_load(sql *db, size_t *count) {
    int64_t most = 0;
    sql_number(db, SQL("SELECT count(*) FROM cards"), &most);
    ledger_card *cards = must_alloc(most + 1, sizeof *cards);
    sqlite3_stmt *rows = sql_query(db, SQL("SELECT rig, device, model, vendor, driver, memory,"
                                           " quarantined FROM cards ORDER BY rig, device"));
    for (*count = 0; sql_next(db, rows); ++*count) {
        ledger_card *card = &cards[*count];
        card->rig = (uint64_t)sqlite3_column_int64(rows, 0);
        text_printable(card->device, sizeof card->device, sql_text(rows, 1));
        text_printable(card->model, sizeof card->model, sql_text(rows, 2));
        text_printable(card->vendor, sizeof card->vendor, sql_text(rows, 3));
        text_printable(card->driver, sizeof card->driver, sql_text(rows, 4));
        card->memory_bytes = (uint64_t)sqlite3_column_int64(rows, 5);
        card->quarantined = sqlite3_column_int64(rows, 6);
    }
    return cards;
}

static bool is_among(const char *device, const ledger_card *cards, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (strcmp(cards[i].device, device) == 0)
            return true;
    }
    return false;
}

void cards_store(sql *db, uint64_t rig, const ledger_card *cards, size_t count) {
    sqlite3_stmt *known =
        sql_query(db, SQL("SELECT device FROM cards WHERE rig = ?", SQL_INT(rig)));
    while (sql_next(db, known)) {
        if (!is_among(sql_text(known, 0), cards, count))
            spell_retire(db, rig, sql_text(known, 0), clock_unix_time());
    }
    sql_run(db, SQL("DELETE FROM cards WHERE rig = ?", SQL_INT(rig)));
    for (const ledger_card *card = cards; card && card < cards + count; card++)
        sql_run(db, SQL("INSERT INTO cards VALUES (?, ?, ?, ?, ?, ?, ?)", SQL_INT(rig),
                        SQL_TEXT(card->device), SQL_TEXT(card->model), SQL_TEXT(card->vendor),
                        SQL_TEXT(card->driver), SQL_INT(card->memory_bytes),
                        SQL_INT(card->quarantined)));
}
