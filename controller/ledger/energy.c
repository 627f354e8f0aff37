#include "controller/ledger/energy.h"

#include "controller/ledger/interval.h"
#include "controller/ledger/schema.h"

/* A GPU that was metered for part of its time is taken to have done that part of its work then. */
static const char statement[] =
    "WITH parts (length, begins, ends) AS (VALUES (?1, ?3, ?4), (?2, ?4, ?5), (?1, ?5, ?6)),"
    " used AS (SELECT stint, algorithm, total(energy) AS energy, total(metered) AS metered,"
    "  total(" BOOKED_MS " - elsewhere) AS reported"
    "  FROM parts CROSS JOIN gpu_time"
    "  WHERE span = length AND time >= begins AND time < ends GROUP BY 1, 2),"
    " proved AS (SELECT account, total(credit) AS work FROM parts CROSS JOIN totals"
    "  WHERE span = length AND time >= begins AND time < ends GROUP BY 1),"
    " gpus AS (SELECT rig, device, algorithm, max(model) AS mined_as,"
    "  total(energy) AS energy, total(metered) AS metered,"
    "  total(work) * min(total(metered) / total(reported), 1) AS work FROM ("
    "   SELECT rig, device, algorithm, energy, metered, reported, 0 AS work, '' AS model"
    "   FROM used JOIN stints ON id = stint UNION ALL"
    "   SELECT rig, device, algorithm, 0, 0, 0, work, model"
    "   FROM proved JOIN accounts ON id = account)"
    "  GROUP BY 1, 2, 3 HAVING total(metered) > 0)"
    " SELECT iif(?7, name, ''), iif(?8, device, ''), iif(?9, owner, ''), algorithm,"
    "  total(energy) / 1000, total(metered), total(work),"
    "  iif(?11, coalesce(nullif(mined_as, ''), model, ''), '')"
    " FROM gpus JOIN rigs ON id = rig LEFT JOIN cards USING (rig, device)"
    " WHERE ?10 IS NULL OR owner = ?10"
    " GROUP BY 1, 2, 3, 8, 4 ORDER BY 1, 2, 3, 8, 4";

bool energy_query(const char *state_dir, const selection *which, unsigned grouping,
                  energy_visitor *visit, void *context, error *err) {
    sql *db = schema_open_to_read(state_dir, err);
    if (!db)
        return false;
    sql_script(db, "BEGIN");
    bool known = query_check_owner(db, which->owner, err);
    period wide = schema_widen(which->when, QUARTER_HOUR);
    period days = schema_whole_spans(wide, DAY);
    sqlite3_stmt *rows =
        sql_query(db, SQL(statement, SQL_INT(QUARTER_HOUR), SQL_INT(DAY), SQL_INT(wide.from),
                          SQL_INT(days.from), SQL_INT(days.to), SQL_INT(wide.to),
                          SQL_INT(grouping & GROUP_RIG), SQL_INT(grouping & GROUP_DEVICE),
                          SQL_INT(grouping & GROUP_OWNER), SQL_TEXT(which->owner),
                          SQL_INT(grouping & GROUP_MODEL)));
    while (sql_next(db, rows))
        visit(context,
              &(account){sql_text(rows, 0), sql_text(rows, 1), sql_text(rows, 2), "",
                         sql_text(rows, 3), "", sql_text(rows, 7)},
              &(consumption){sqlite3_column_double(rows, 4), sqlite3_column_int64(rows, 5),
                             sqlite3_column_double(rows, 6)});
    return schema_finish_reading(db, err) && known;
}
