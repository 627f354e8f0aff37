#include "controller/farm/timekeeper.h"

#include <assert.h>
#include <stdlib.h>

#include "common/memory.h"
#include "common/text.h"
#include "controller/farm/gpus.h"
#include "controller/farm/timesheet.h"

enum { GPUS_PER_STEP = 256 };

#define ROUND_INTERVAL (5 * SECOND)

/* A GPU's sheet ends at its last report, so the time since then is not yet known to be offline. */
enum { UNREPORTED_MS = 3000 };

/* Two settings of the clock that are this close count as one, as when it is put right by hand. */
enum { SAME_SETTING_MS = 60000 };

/* A setting that ends sooner may be that of a machine which started without the time. */
#define TRUSTED_AFTER (3600 * SECOND)

static_assert((int)LEDGER_DEVICE_SIZE >= (int)GPU_ID_SIZE, "an interval holds any GPU's id");

static size_t take_sheets(const rig *r, clock_setting setting, time_interval *out) {
    size_t count = 0;
    for (size_t i = 0; i < r->gpu_count; i++) {
        time_interval *s = &out[count];
        if (!timesheet_take(r->gpus[i]->timesheet, s))
            continue;
        s->rig = r->record.id;
        text_copy(s->device, sizeof s->device, r->gpus[i]->id);
        s->from += setting.offset_ms;
        s->to += setting.offset_ms;
        count++;
    }
    return count;
}

static bool has_jumped(const timekeeper *keeper) {
    return keeper->shown.offset_ms != keeper->used.offset_ms;
}

/* When the calendar left the setting that it shows again; or 0. */
static unix_time take_departure(timekeeper *keeper) {
    unix_time left = 0;
    for (size_t i = 0; i < SETTINGS_REMEMBERED; i++) {
        if (llabs(keeper->earlier[i].offset_ms - keeper->shown.offset_ms) <= SAME_SETTING_MS) {
            left = MAX(left, keeper->earlier[i].left);
            keeper->earlier[i].left = 0;
        }
    }
    return left;
}

/* Time that the clock skips is offline, unless the round says otherwise. */
static void change_setting(timekeeper *keeper, ledger_round *round, instant now) {
    clock_setting old = keeper->used;
    int64_t jump = keeper->shown.offset_ms - old.offset_ms;
    if (llabs(jump) <= SAME_SETTING_MS) {
        keeper->used.offset_ms += jump;
        return;
    }
    unix_time left = take_departure(keeper);
    if (left != 0)
        round->misdated = (period){left, wall_clock_date(keeper->shown, now)};
    /* Its first sheets began with the last reports before it. */
    if (now - old.since < TRUSTED_AFTER && (jump > 0 || left != 0))
        round->doubted =
            (period){wall_clock_date(old, old.since) - SAME_SETTING_MS, wall_clock_date(old, now)};
    size_t place = keeper->jumps++ % SETTINGS_REMEMBERED;
    keeper->earlier[place].offset_ms = old.offset_ms;
    keeper->earlier[place].left = wall_clock_date(old, now);
    keeper->used = keeper->shown;
}

static void begin_round(timekeeper *keeper, const roster *all, instant now) {
    keeper->next_round = now + ROUND_INTERVAL;
    keeper->began = now;
    keeper->rigs_left = all->count;
}

/* From the last rig to the first, so that forgetting one makes it skip no other. */
static void step(timekeeper *keeper, const roster *all, ledger *books, instant now) {
    ledger_round round = {
        .intervals = must_alloc(GPUS_PER_STEP + MAX_GPUS_OF_A_RIG, sizeof(time_interval)),
        .debts = must_alloc(GPUS_PER_STEP + MAX_DEBTS_OF_A_RIG, sizeof(ledger_debt))};
    keeper->rigs_left = MIN(keeper->rigs_left, all->count);
    for (size_t saved = 0; keeper->rigs_left > 0 && saved < GPUS_PER_STEP &&
                           MAX(round.interval_count, round.debt_count) < GPUS_PER_STEP;) {
        rig *r = all->rigs[--keeper->rigs_left];
        round.interval_count +=
            take_sheets(r, keeper->used, round.intervals + round.interval_count);
        round.debt_count += keeper->take_debts(r, round.debts + round.debt_count);
        saved += r->gpus_changed ? r->gpu_count : 0;
        gpus_save(r, books);
    }
    if (keeper->rigs_left == 0) {
        round.counted_until = wall_clock_date(keeper->used, keeper->began) - UNREPORTED_MS;
        keeper->began = 0;
        if (has_jumped(keeper))
            change_setting(keeper, &round, now);
    }
    ledger_add_round(books, &round);
}

void timekeeper_tick(timekeeper *keeper, const roster *all, ledger *books, instant now) {
    if (keeper->shown.since == 0)
        keeper->shown = keeper->used = wall_clock_read();
    wall_clock_follow(&keeper->shown);
    if (all->count == 0)
        keeper->used = keeper->shown;
    if (ledger_get_health(books).alarm || all->count == 0)
        return;
    if (keeper->began == 0 && (now >= keeper->next_round || has_jumped(keeper)))
        begin_round(keeper, all, now);
    if (keeper->began != 0)
        step(keeper, all, books, now);
}

void timekeeper_finish(timekeeper *keeper, const roster *all, ledger *books, instant now) {
    if (keeper->shown.since == 0 || all->count == 0)
        return;
    for (begin_round(keeper, all, now); keeper->began != 0;)
        step(keeper, all, books, now);
}
