#include "controller/postgres/pruned.h"

#include "common/memory.h"
#include "controller/ledger/prune.h"
#include "controller/ledger/query.h"
#include "controller/ledger/schema.h"
#include "controller/postgres/batch.h"
#include "controller/postgres/database.h"
#include "controller/postgres/names.h"

/* A day that is pruned a second time, after the clock has gone back, shows in no count of days. */
#define COMPARE_INTERVAL (3600 * SECOND)

enum { MS_PER_SECOND = 1000, LATEST_VERDICT_MS = 3600000, MAX_DELETIONS_IN_A_ROUND = 8 };

typedef struct {
    int64_t shares, without_verdict;
} row_counts;

static const char replace_quarter[] =
    "WITH changes AS (SELECT rookery.moment($2) AS time, g.*"
    " FROM unnest($3::integer[], $4::text[], $5::bigint[], $6::numeric[])"
    " AS g (account, outcome, shares, credit)"
    " UNION ALL SELECT time, account, outcome, -shares, -credit FROM rookery.totals"
    " WHERE span = 900 AND time = rookery.moment($2) AND controller = $1)" POST_CHANGES;

static const char delete_emptied[] = "DELETE FROM rookery.totals WHERE span = $3 AND time = "
                                     "rookery.span_start(rookery.moment($2), $3)"
                                     " AND controller = $1 AND shares = 0";

static const char note_day[] =
    "INSERT INTO rookery.pruned_days AS p VALUES ($1, rookery.moment($2), $3)"
    " ON CONFLICT (controller, time) DO UPDATE SET counted = $3 WHERE p.counted < $3";

static const char delete_shares[] =
    "WITH gone AS (DELETE FROM rookery.shares WHERE ctid = ANY (ARRAY(SELECT ctid"
    " FROM rookery.shares WHERE controller = $1 AND time < rookery.moment($2)"
    " ORDER BY time LIMIT $3)) RETURNING time),"
    " noted AS (INSERT INTO rookery.pruned_days SELECT DISTINCT $1, rookery.span_start(time, 86400)"
    " FROM gone ON CONFLICT DO NOTHING) SELECT count(*) FROM gone";

static const char delete_local[] =
    "WITH gone AS (DELETE FROM rookery.shares WHERE ctid = ANY (ARRAY(SELECT ctid"
    " FROM rookery.shares WHERE controller = $1 AND time >= rookery.moment($2)"
    " AND time < rookery.moment($3) AND " IS_LOCAL_ROW " ORDER BY time LIMIT $4)) RETURNING time),"
    " noted AS (INSERT INTO rookery.pruned_days SELECT DISTINCT $1, rookery.span_start(time, 86400)"
    " FROM gone ON CONFLICT DO NOTHING)"
    " SELECT count(*), rookery.milliseconds(max(time)) FROM gone";

/* Without the shares that have yet to be shipped by themselves. */
static row_counts count_in_ledger(shipment *s, int64_t span, unix_time time) {
    sqlite3_stmt *row = sql_query(
        s->ledger,
        SQL("SELECT sum(shares), sum(iif(outcome IN ('pending', 'unanswered'), shares, 0))"
            " FROM (SELECT outcome, shares FROM totals WHERE span = ?1 AND time = ?2"
            " UNION ALL SELECT outcome, -count FROM shares"
            " WHERE sequence > ?3 AND +time >= ?2 AND +time < ?2 + ?1)",
            SQL_INT(span), SQL_INT(time), SQL_INT(s->after)));
    if (!sql_next(s->ledger, row))
        return (row_counts){0};
    return (row_counts){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1)};
}

static row_counts count_in_database(shipment *s, int64_t span, unix_time time) {
    pg_run(s->db,
           PG("SELECT sum(shares), sum(shares) FILTER (WHERE outcome IN ('pending', 'unanswered'))"
              " FROM rookery.totals WHERE controller = $1 AND span = $2"
              " AND time = rookery.moment($3)",
              PG_INT(s->controller), PG_INT(span / MS_PER_SECOND), PG_INT(time)));
    return (row_counts){pg_number(s->db, 0, 0), pg_number(s->db, 0, 1)};
}

/* A restored ledger knows less than the database, which then keeps what it has. */
static bool knows_more(row_counts a, row_counts b) {
    return a.shares > b.shares || (a.shares == b.shares && a.without_verdict < b.without_verdict);
}

/* Whether a share or a verdict that is in these totals may yet be shipped by itself. */
static bool is_moving(shipment *s, unix_time quarter) {
    int64_t found = 0;
    unix_time day = schema_period(quarter, DAY);
    return sql_number(
        s->ledger,
        SQL("SELECT 1 FROM shares WHERE sequence > ?1 AND +time >= ?2 AND +time < ?3"
            " UNION ALL SELECT 1 FROM shares WHERE time >= ?4 AND time < ?5 AND start = ?6"
            " AND (time > ?7 OR outcome = 'pending') LIMIT 1",
            SQL_INT(s->after), SQL_INT(day), SQL_INT(day + DAY), SQL_INT(quarter),
            SQL_INT(quarter + QUARTER_HOUR), SQL_INT(s->this_start),
            SQL_INT(clock_unix_time() - LATEST_VERDICT_MS)),
        &found);
}

/* Returns false if they have an account that is not shipped yet. */
static bool read_quarter(shipment *s, unix_time quarter, pg_batch *b) {
    int64_t last_account = 0;
    sql_number(s->ledger, SQL("SELECT max(id) FROM accounts"), &last_account);
    sqlite3_stmt *rows =
        query_span_totals(s->ledger, QUARTER_HOUR, (period){quarter, quarter + QUARTER_HOUR});
    while (sql_next(s->ledger, rows)) {
        outcome which = OUTCOME_LOCAL;
        credit work = 0;
        int64_t id =
            names_account(s, query_read_total(s->ledger, rows, last_account, &which, &work));
        if (id == 0)
            return false;
        BATCH_ADD(b, PG_INT(id), outcome_name(which), sql_text(rows, 2), sql_text(rows, 3));
    }
    return true;
}

static void write_quarter(shipment *s, unix_time quarter, const pg_batch *b,
                          int64_t last_sequence) {
    const char *controller = PG_INT(s->controller);
    batch_run(s->db, PG(replace_quarter, controller, PG_INT(quarter)), b, 4);
    pg_run(s->db, PG(delete_emptied, controller, PG_INT(quarter), "900"));
    pg_run(s->db, PG(delete_emptied, controller, PG_INT(quarter), "86400"));
    pg_run(s->db,
           PG(note_day, controller, PG_INT(schema_period(quarter, DAY)), PG_INT(last_sequence)));
}

/* Returns false if it has to wait for a later round. */
static bool ship_quarter(shipment *s, unix_time quarter) {
    shipment_begin(s);
    row_counts there = count_in_database(s, QUARTER_HOUR, quarter);
    pg_batch b = {0};
    int64_t last_sequence = 0;
    sql_script(s->ledger, "BEGIN");
    sql_number(s->ledger, SQL("SELECT seq FROM sqlite_sequence WHERE name = 'shares'"),
               &last_sequence);
    bool needed = knows_more(count_in_ledger(s, QUARTER_HOUR, quarter), there);
    bool ready = needed && !is_moving(s, quarter) && read_quarter(s, quarter, &b);
    if (shipment_end_read(s) && ready)
        write_quarter(s, quarter, &b, last_sequence);
    batch_clear(&b);
    pg_script(s->db, "COMMIT");
    if (ready && !pg_failure(s->db))
        s->settings.progress(s->settings.context);
    return ready || !needed;
}

static bool read_next(shipment *s, const sql_call *call, unix_time *time) {
    bool found = sql_number(s->ledger, call, time);
    return shipment_end_read(s) && found;
}

static bool ship_day(shipment *s, unix_time day) {
    row_counts here = count_in_ledger(s, DAY, day);
    shipment_end_read(s);
    shipment_begin(s);
    row_counts there = count_in_database(s, DAY, day);
    pg_script(s->db, "COMMIT");
    if (here.shares == there.shares && here.without_verdict == there.without_verdict)
        return true;
    bool done = true;
    unix_time quarter = day - 1;
    while (read_next(s,
                     SQL("SELECT time FROM totals WHERE span = ? AND time > ? AND time < ?"
                         " ORDER BY time LIMIT 1",
                         SQL_INT(QUARTER_HOUR), SQL_INT(quarter), SQL_INT(day + DAY)),
                     &quarter))
        done &= ship_quarter(s, quarter);
    return done;
}

bool pruned_ship_totals(shipment *s) {
    int64_t days = 0;
    sql_number(s->ledger, SQL("SELECT count(*) FROM pruned_days"), &days);
    if (!shipment_end_read(s) || (days == s->days_compared && clock_now() < s->compare_at))
        return true;
    bool done = true;
    unix_time day = INT64_MAX;
    while (read_next(
        s,
        SQL("SELECT time FROM pruned_days WHERE time < ? ORDER BY time DESC LIMIT 1", SQL_INT(day)),
        &day))
        done &= ship_day(s, day);
    s->days_compared = days;
    s->compare_at = done ? clock_now() + COMPARE_INTERVAL : 0;
    return done;
}

/* A day at a time, and each only once, so that the pool shares between are not read again. */
static void delete_local_shares(shipment *s) {
    unix_time kept = 0;
    unix_time day = 0;
    if (!read_next(s,
                   SQL("SELECT time FROM shares WHERE sequence >"
                       " (SELECT sequence FROM local_pruned) ORDER BY sequence LIMIT 1"),
                   &kept))
        return;
    for (int i = 0; i < MAX_DELETIONS_IN_A_ROUND; i++) {
        if (!read_next(s,
                       SQL("SELECT time FROM pruned_days WHERE time >= ? AND time < ?"
                           " AND NOT pool_shares ORDER BY time LIMIT 1",
                           SQL_INT(schema_period(s->local_deleted, DAY)),
                           SQL_INT(schema_period(kept, DAY))),
                       &day))
            return;
        shipment_begin(s);
        pg_run(s->db, PG(delete_local, PG_INT(s->controller), PG_INT(MAX(s->local_deleted, day)),
                         PG_INT(day + DAY), PG_INT(BATCH_ROWS)));
        bool more = pg_number(s->db, 0, 0) == BATCH_ROWS;
        s->local_deleted = more ? pg_number(s->db, 0, 1) : day + DAY;
        pg_script(s->db, "COMMIT");
    }
}

void pruned_delete_shares(shipment *s) {
    delete_local_shares(s);
    unix_time last_pruned = 0;
    if (!read_next(s, SQL("SELECT time FROM pruned_days ORDER BY time DESC LIMIT 1"), &last_pruned))
        return;
    unix_time kept = last_pruned + DAY;
    unix_time oldest = 0;
    if (read_next(s, SQL("SELECT time FROM shares ORDER BY time LIMIT 1"), &oldest))
        kept = MIN(kept, schema_period(oldest, DAY));
    bool more = true;
    for (int i = 0; more && i < MAX_DELETIONS_IN_A_ROUND; i++) {
        shipment_begin(s);
        pg_run(s->db, PG(delete_shares, PG_INT(s->controller), PG_INT(kept), PG_INT(BATCH_ROWS)));
        more = pg_number(s->db, 0, 0) == BATCH_ROWS;
        pg_script(s->db, "COMMIT");
    }
}
