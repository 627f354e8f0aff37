#include "controller/farm/gpus.h"

#include <stdlib.h>

#include "common/memory.h"
#include "common/text.h"
#include "controller/farm/debts.h"

_Static_assert(sizeof((gpu *)NULL)->wrong_results * 8 == RESULTS_REMEMBERED, "a bit for each");

void cards_restore(roster *all, ledger *books) {
    size_t count = 0;
    ledger_card *cards = ledger_take_known_cards(books, &count);
    for (size_t i = 0; i < count; i++) {
        const ledger_card *card = &cards[i];
        rig *r = roster_find_id(all, card->rig);
        if (!r)
            continue;
        gpu *g = rig_add_gpu(r, card->device);
        rig_describe_gpu(r, g, card->model, card->vendor, card->driver, card->memory_bytes);
        g->quarantined = card->quarantined;
        r->cards_changed = false;
    }
    free(cards);
    debts_restore(all, books);
}

void cards_save(rig *r, ledger *books) {
    if (!r->cards_changed)
        return;
    ledger_card *cards = must_alloc(r->gpu_count + 1, sizeof *cards);
    for (size_t i = 0; i < r->gpu_count; i++) {
        const gpu *g = r->gpus[i];
        ledger_card *card = &cards[i];
        *card = (ledger_card){
            .rig = r->record.id, .memory_bytes = g->memory_bytes, .quarantined = g->quarantined};
        text_copy(card->device, sizeof card->device, g->id);
        text_copy(card->model, sizeof card->model, g->model);
        text_copy(card->vendor, sizeof card->vendor, g->vendor);
        text_copy(card->driver, sizeof card->driver, g->driver);
    }
    ledger_put_cards(books, r->record.id, cards, r->gpu_count);
    r->cards_changed = false;
}

bool cards_note_result(rig *r, gpu *g, bool wrong, uint64_t limit, unix_time now) {
    g->wrong_results = g->wrong_results << 1 | wrong;
    if (!wrong || !g->present || g->quarantined != 0 || limit == 0 ||
        (uint64_t)__builtin_popcount(g->wrong_results) < limit)
        return false;
    g->quarantined = MAX(now, 1);
    r->cards_changed = true;
    return true;
}

bool cards_release(rig *r, gpu *g) {
    bool was_quarantined = g->quarantined != 0;
    r->cards_changed |= was_quarantined;
    g->quarantined = 0;
    if (was_quarantined)
        g->wrong_results = 0;
    g->retry_ordered = r->connected && g->present && g->state == WIRE__DEVICE_STATE__SET_ASIDE;
    return was_quarantined || g->retry_ordered;
}

static void describe_settings(gpu *g, card_notice *out) {
    const device_settings *given = &g->settings;
    if (!gpu_is_withdrawn(g) && !given->memory_bytes && !given->launch && !given->max_temperature)
        return;
    Wire__Setting *item = &out->settings[out->setting_count];
    wire__setting__init(item);
    item->device = g->id;
    item->disabled = given->disabled;
    item->quarantined = g->quarantined != 0;
    item->memory_bytes = given->memory_bytes;
    item->launch_us = (uint32_t)given->launch;
    item->max_temperature = (uint32_t)given->max_temperature;
    out->setting_list[out->setting_count++] = item;
}

void cards_describe(const rig *r, card_notice *out) {
    out->setting_count = out->retry_count = 0;
    wire__verdicts__init(&out->verdicts);
    for (size_t i = 0; i < r->gpu_count; i++) {
        gpu *g = r->gpus[i];
        out->verdicts.accepted += g->shares[OUTCOME_ACCEPTED];
        out->verdicts.rejected += g->shares[OUTCOME_REJECTED];
        out->verdicts.stale += g->shares[OUTCOME_STALE];
        out->verdicts.invalid += g->shares[OUTCOME_INVALID];
        if (!g->present)
            continue;
        if (g->retry_ordered)
            out->retries[out->retry_count++] = g->id;
        describe_settings(g, out);
    }
}
