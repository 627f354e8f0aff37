#include "controller/ledger/losses.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "controller/ledger/schema.h"

typedef struct named_effort {
    effort effort;
    char *algorithm;
    struct named_effort *next;
} named_effort;

typedef struct {
    char *rig, *device, *owner;
    int64_t ms[PART_COUNT];
    named_effort *efforts;
} group;

typedef struct {
    group *group;       /* NULL when it is not asked for */
    int64_t unreported; /* its time in the period, less the rows read so far */
} stint;

/* Stints and accounts are by id, which runs from 1 without gaps. */
typedef struct {
    sql *db;
    group *groups;
    size_t group_count;
    stint *stints;
    find_sums *accounts;
    int64_t last_stint, last_account;
} reckoning;

period losses_counted(sql *db) {
    period counted = {0, 0};
    if (sql_number(db, SQL("SELECT first FROM stints ORDER BY first LIMIT 1"), &counted.from) &&
        !sql_number(db, SQL("SELECT until FROM counted"), &counted.to))
        counted.to = counted.from;
    return counted;
}

static effort *effort_of(group *g, const char *algorithm_name) {
    named_effort *e = g->efforts;
    while (e && strcmp(e->algorithm, algorithm_name) != 0)
        e = e->next;
    if (!e) {
        e = must_alloc(1, sizeof *e);
        *e = (named_effort){.algorithm = must_copy(algorithm_name), .next = g->efforts};
        g->efforts = e;
    }
    return &e->effort;
}

static bool is_sound(sql *db, const char *table, int64_t id, bool sound) {
    if (!sound)
        sql_fail(db, "an entry of %s %" PRId64 " is damaged; restore a backup", table, id);
    return sound;
}

static group *group_of_row(reckoning *r, sqlite3_stmt *rows) {
    group *g = &r->groups[MAX(r->group_count, 1) - 1];
    if (g->rig && strcmp(g->rig, sql_text(rows, 0)) == 0 &&
        strcmp(g->device, sql_text(rows, 1)) == 0 && strcmp(g->owner, sql_text(rows, 2)) == 0)
        return g;
    g = &r->groups[r->group_count++];
    g->rig = must_copy(sql_text(rows, 0));
    g->device = must_copy(sql_text(rows, 1));
    g->owner = must_copy(sql_text(rows, 2));
    return g;
}

static void read_stints(reckoning *r, const selection *which, const char *rig, unsigned grouping,
                        unix_time counted_until) {
    sqlite3_stmt *rows = sql_query(
        r->db,
        SQL("SELECT iif(?1, name, ''), iif(?2, device, ''), iif(?3, owner, ''), stints.id,"
            " min(?5, max(last, min(retires, ?6))) - max(?4, first)"
            " FROM stints JOIN rigs ON rigs.id = rig"
            " WHERE (?7 IS NULL OR owner = ?7) AND (?8 IS NULL OR name = ?8)"
            " ORDER BY 1, 2, 3",
            SQL_INT(grouping & GROUP_RIG), SQL_INT(grouping & GROUP_DEVICE),
            SQL_INT(grouping & GROUP_OWNER), SQL_INT(which->when.from), SQL_INT(which->when.to),
            SQL_INT(counted_until), SQL_TEXT(which->owner), SQL_TEXT(rig)));
    while (sql_next(r->db, rows)) {
        int64_t id = sqlite3_column_int64(rows, 3);
        if (is_sound(r->db, "stint", id, id >= 1 && id <= r->last_stint))
            r->stints[id] = (stint){group_of_row(r, rows), sqlite3_column_int64(rows, 4)};
    }
}

static void add_time(reckoning *r, int64_t span, period when) {
    enum { FIRST_USE = 3 };
    sqlite3_stmt *rows = sql_query(
        r->db, SQL("SELECT stint, algorithm, claimed, paused, failed, hung, starting, no_work,"
                   " elsewhere, dead_jobs, mining FROM gpu_time"
                   " WHERE span = ? AND time >= ? AND time < ?",
                   SQL_INT(span), SQL_INT(when.from), SQL_INT(when.to)));
    while (sql_next(r->db, rows)) {
        int64_t id = sqlite3_column_int64(rows, 0);
        credit claimed = 0;
        bool sound = id >= 1 && id <= r->last_stint && credit_parse(sql_text(rows, 2), &claimed);
        if (!is_sound(r->db, "stint", id, sound) || !r->stints[id].group)
            continue;
        stint *s = &r->stints[id];
        effort *e = effort_of(s->group, sql_text(rows, 1));
        e->claimed += (double)claimed;
        for (int use = 0; use < TIME_USE_COUNT; use++) {
            int64_t ms = sqlite3_column_int(rows, FIRST_USE + use);
            s->unreported -= ms;
            *(use == SPENT_MINING ? &e->mining_ms : &s->group->ms[use]) += ms;
        }
    }
}

static void add_finds(reckoning *r, int64_t span, period when) {
    sqlite3_stmt *rows = query_span_totals(r->db, span, when);
    while (sql_next(r->db, rows)) {
        outcome which = OUTCOME_LOCAL;
        credit work = 0;
        int64_t id = query_read_total(r->db, rows, r->last_account, &which, &work);
        r->accounts[id].count[which] += sqlite3_column_double(rows, 2);
        r->accounts[id].credit[which] += (double)work;
    }
}

static void add_span(reckoning *r, int64_t span, period when) {
    add_time(r, span, when);
    add_finds(r, span, when);
}

period losses_whole_days(period when) {
    period days = {schema_period_up(when.from, DAY), schema_period(when.to, DAY)};
    return days.from > days.to ? (period){when.to, when.to} : days;
}

static void add_period(reckoning *r, period when) {
    period days = losses_whole_days(when);
    add_span(r, QUARTER_HOUR, (period){when.from, days.from});
    add_span(r, DAY, days);
    add_span(r, QUARTER_HOUR, (period){days.to, when.to});
}

/* All the stints of one GPU are in one group, so any of them leads to it. */
static void hand_finds_to_groups(reckoning *r) {
    sqlite3_stmt *rows =
        sql_query(r->db, SQL("SELECT accounts.id, min(stints.id), algorithm"
                             " FROM accounts JOIN stints USING (rig, device)"
                             " WHERE accounts.id BETWEEN 1 AND ? AND stints.id BETWEEN 1 AND ?"
                             " GROUP BY 1",
                             SQL_INT(r->last_account), SQL_INT(r->last_stint)));
    while (sql_next(r->db, rows)) {
        group *g = r->stints[sqlite3_column_int64(rows, 1)].group;
        if (g)
            effort_add_finds(effort_of(g, sql_text(rows, 2)),
                             &r->accounts[sqlite3_column_int64(rows, 0)]);
    }
}

/* Completes the group, visits it if it had any time, and frees what it holds. */
static void finish_group(group *g, loss_visitor *visit, void *context) {
    while (g->efforts) {
        named_effort *e = g->efforts;
        g->efforts = e->next;
        effort_divide(&e->effort, g->ms);
        free(e->algorithm);
        free(e);
    }
    bool any = false;
    for (size_t i = 0; i < PART_COUNT; i++)
        any |= g->ms[i] > 0;
    if (any)
        visit(context, &(account){.rig = g->rig, .device = g->device, .owner = g->owner}, g->ms);
    free(g->rig);
    free(g->device);
    free(g->owner);
}

static bool knows_rig(sql *db, const char *rig) {
    int64_t found = 0;
    if (!rig || sql_number(db, SQL("SELECT 1 FROM rigs WHERE name = ?", SQL_TEXT(rig)), &found))
        return true;
    sql_fail(db, "it knows no rig \"%.200s\"; 'losses --by rig' lists them", rig);
    return false;
}

losses_result losses_query(const char *state_dir, const selection *which, const char *rig,
                           unsigned grouping, loss_visitor *visit, void *context, error *err) {
    reckoning r = {.db = schema_open_to_read(state_dir, err)};
    if (!r.db)
        return LOSSES_FAILED;
    sql_script(r.db, "BEGIN");
    bool known = query_check_owner(r.db, which->owner) && knows_rig(r.db, rig);
    sql_number(r.db, SQL("SELECT count(*) FROM stints"), &r.last_stint);
    sql_number(r.db, SQL("SELECT count(*) FROM accounts"), &r.last_account);
    r.groups = must_alloc(r.last_stint + 1, sizeof *r.groups);
    r.stints = must_alloc(r.last_stint + 1, sizeof *r.stints);
    r.accounts = must_alloc(r.last_account + 1, sizeof *r.accounts);

    /* Finds from before the ledger kept time would prove more than was claimed. */
    period counted = losses_counted(r.db);
    selection wide = *which;
    wide.when.from = schema_period(MAX(which->when.from, counted.from), QUARTER_HOUR);
    wide.when.to = schema_period_up(which->when.to, QUARTER_HOUR);
    read_stints(&r, &wide, rig, grouping, counted.to);
    add_period(&r, wide.when);
    hand_finds_to_groups(&r);
    /* Below zero only if the clock was set back, so that some minutes came twice. */
    for (const stint *s = r.stints; s <= r.stints + r.last_stint; s++) {
        if (s->group)
            s->group->ms[PART_OFFLINE] += MAX(s->unreported, 0);
    }
    for (size_t i = 0; i < r.group_count; i++)
        finish_group(&r.groups[i], visit, context);
    free(r.groups);
    free(r.stints);
    free(r.accounts);
    if (schema_finish_reading(r.db, err))
        return LOSSES_DONE;
    return known ? LOSSES_FAILED : LOSSES_UNKNOWN_NAME;
}
