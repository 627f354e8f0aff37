#include "controller/ledger/spell.h"

#include "common/memory.h"
#include "controller/ledger/schema.h"

/* A stint is a GPU's time in the farm. Being offline takes no rows: it is the rest of the stint. */
static int64_t extend_stint(sql *db, const spell *s) {
    sql_call find = {"SELECT id FROM stints WHERE rig = ? AND device = ? AND retires >= ?"
                     " ORDER BY id DESC",
                     {SQL_INT(s->rig), SQL_TEXT(s->device), SQL_INT(s->from)}};
    int64_t stint = 0;
    if (!sql_number(db, &find, &stint)) {
        sql_run(db, SQL("INSERT INTO stints (rig, device, first, last, retires)"
                        " VALUES (?1, ?2, ?3, ?3, ?3)",
                        SQL_INT(s->rig), SQL_TEXT(s->device), SQL_INT(s->from)));
        sql_number(db, &find, &stint);
    }
    /* One that a find began has no length yet, and the GPU reported before it found. */
    sql_run(db, SQL("UPDATE stints SET first = iif(first = last, min(first, ?4), first), last = ?1,"
                    " retires = ?1 + ?2 WHERE id = ?3",
                    SQL_INT(s->to), SQL_INT(RETIRED_AFTER), SQL_INT(stint), SQL_INT(s->from)));
    return stint;
}

void spell_note_find(sql *db, uint64_t rig, const char *device, unix_time time) {
    sql_run(db, SQL("INSERT INTO stints (rig, device, first, last, retires)"
                    " SELECT id, ?2, ?3, ?3, ?3 + ?4 FROM rigs WHERE id = ?1 AND NOT forgotten"
                    " AND NOT EXISTS (SELECT 1 FROM stints WHERE rig = ?1 AND device = ?2)",
                    SQL_INT(rig), SQL_TEXT(device), SQL_INT(time), SQL_INT(RETIRED_AFTER)));
}

static int64_t take_part(int64_t *whole, int64_t part, int64_t length) {
    int64_t taken = (int64_t)((credit)*whole * (credit)part / (credit)length);
    *whole -= taken;
    return taken;
}

/* Moves the part of `rest` before `edge` into a spell of its own. Running sums are scaled, so that
 * rounding loses no millisecond and leaves neither spell fuller than it is long. */
static spell cut(spell *rest, unix_time edge) {
    spell front = *rest;
    front.to = edge;
    int64_t length = rest->to - rest->from;
    int64_t sum = 0;
    int64_t moved = 0;
    for (size_t i = 0; i < TIME_USE_COUNT; i++) {
        sum += rest->ms[i];
        front.ms[i] = sum * (edge - front.from) / length - moved;
        moved += front.ms[i];
        rest->ms[i] -= front.ms[i];
    }
    front.claimed = rest->claimed * (credit)(edge - front.from) / (credit)length;
    rest->claimed -= front.claimed;
    front.metered_ms = take_part(&rest->metered_ms, edge - front.from, length);
    front.energy_mj = take_part(&rest->energy_mj, edge - front.from, length);
    rest->from = edge;
    return front;
}

static void post(sql *db, int64_t stint, const spell *s, int64_t span) {
    char claimed[CREDIT_TEXT_SIZE];
    sql_run(db,
            SQL("INSERT INTO gpu_time VALUES"
                " (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15)"
                " ON CONFLICT (span, time, stint, algorithm) DO UPDATE SET failed = failed + ?5,"
                " starting = starting + ?6, no_work = no_work + ?7, elsewhere = elsewhere + ?8,"
                " dead_jobs = dead_jobs + ?9, mining = mining + ?10,"
                " claimed = credit_add(claimed, ?11), paused = paused + ?12, hung = hung + ?13,"
                " metered = metered + ?14, energy = energy + ?15",
                SQL_INT(span), SQL_INT(schema_period(s->from, span)), SQL_INT(stint),
                SQL_TEXT(s->algorithm ? s->algorithm->name : ""), SQL_INT(s->ms[SPENT_FAILED]),
                SQL_INT(s->ms[SPENT_STARTING]), SQL_INT(s->ms[SPENT_NO_WORK]),
                SQL_INT(s->ms[SPENT_ELSEWHERE]), SQL_INT(s->ms[SPENT_DEAD_JOBS]),
                SQL_INT(s->ms[SPENT_MINING]), SQL_TEXT(credit_format(s->claimed, claimed)),
                SQL_INT(s->ms[SPENT_PAUSED]), SQL_INT(s->ms[SPENT_HUNG]), SQL_INT(s->metered_ms),
                SQL_INT(s->energy_mj)));
}

void spell_store(sql *db, const spell *whole) {
    int64_t stint = extend_stint(db, whole);
    for (spell rest = *whole; rest.from < rest.to;) {
        unix_time edge = schema_period(rest.from, QUARTER_HOUR) + QUARTER_HOUR;
        spell front = cut(&rest, MIN(edge, rest.to));
        post(db, stint, &front, QUARTER_HOUR);
        post(db, stint, &front, DAY);
    }
}

void spell_close_round(sql *db, unix_time until) {
    sql_run(db, SQL("REPLACE INTO counted (id, until) VALUES (1, ?)", SQL_INT(until)));
}

void spell_retire(sql *db, uint64_t rig, const char *device, unix_time now) {
    sql_run(db, SQL("UPDATE stints SET retires = min(retires, ?1)"
                    " WHERE rig = ?2 AND (?3 IS NULL OR device = ?3)",
                    SQL_INT(now), SQL_INT(rig), SQL_TEXT(device)));
}
