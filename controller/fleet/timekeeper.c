#include "controller/fleet/timekeeper.h"

#include <assert.h>

#include "common/memory.h"
#include "common/text.h"
#include "controller/fleet/cards.h"

enum { GPUS_PER_STEP = 256 };

#define ROUND_INTERVAL (5 * SECOND)

/* A GPU's sheet ends at its last report, so the time since then is not yet known to be offline. */
enum { UNREPORTED_MS = 3000 };

static_assert((int)LEDGER_DEVICE_SIZE >= (int)WIRE_DEVICE_ID_SIZE, "a spell holds any device's id");

static size_t take_sheets(const rig *r, spell *out) {
    size_t count = 0;
    for (size_t i = 0; i < r->gpu_count; i++) {
        if (!timesheet_take(&r->gpus[i]->sheet, &out[count]))
            continue;
        out[count].rig = r->record.id;
        text_copy(out[count++].device, sizeof out->device, r->gpus[i]->id);
    }
    return count;
}

static timekeeper begin_round(const roster *all, instant now) {
    return (timekeeper){now + ROUND_INTERVAL, clock_unix_time(), all->count};
}

/* From the last rig to the first, so that forgetting one makes it skip no other. */
static void step(timekeeper *keeper, const roster *all, ledger *books) {
    spell *spells = must_alloc(GPUS_PER_STEP + WIRE_MOST_DEVICES, sizeof *spells);
    size_t count = 0;
    keeper->rigs_left = MIN(keeper->rigs_left, all->count);
    for (size_t saved = 0; keeper->rigs_left > 0 && MAX(count, saved) < GPUS_PER_STEP;) {
        rig *r = all->rigs[--keeper->rigs_left];
        count += take_sheets(r, spells + count);
        saved += r->cards_changed ? r->gpu_count : 0;
        cards_save(r, books);
    }
    bool last = keeper->rigs_left == 0;
    ledger_add_spells(books, spells, count, last ? keeper->began - UNREPORTED_MS : 0);
    if (last)
        keeper->began = 0;
}

void timekeeper_tick(timekeeper *keeper, const roster *all, ledger *books, instant now) {
    if (ledger_get_health(books).alarm || all->count == 0)
        return;
    if (keeper->began == 0 && now >= keeper->next_round)
        *keeper = begin_round(all, now);
    if (keeper->began != 0)
        step(keeper, all, books);
}

void timekeeper_finish(const roster *all, ledger *books) {
    timekeeper keeper = begin_round(all, 0);
    while (all->count > 0 && keeper.began != 0)
        step(&keeper, all, books);
}
