#include "controller/farm/debts.h"

#include "common/text.h"

/* A forgotten GPU's debt waits in its place, for the next one that the rig lists. */
static gpu *debtor(rig *r, const char *device) {
    gpu *g = rig_find_gpu(r, device);
    if (g || r->gpu_count == WIRE_MOST_DEVICES)
        return g ? g : r->gpus[0];
    g = rig_add_gpu(r, device);
    rig_forget_gpu(r, g);
    return g;
}

void debts_restore(const roster *all, const ledger *books) {
    size_t count = 0;
    const ledger_debt *debts = ledger_known_debts(books, &count);
    for (size_t i = 0; i < count; i++) {
        const ledger_debt *debt = &debts[i];
        rig *r = roster_find_id(all, debt->rig);
        if (r)
            fee_restore(&debtor(r, debt->device)->seat.fee, debt->algorithm, debt->owed, debt->due);
    }
}

size_t debts_take(const rig *r, ledger_debt out[MAX_DEBTS_OF_A_RIG]) {
    bool changed = false;
    size_t places = 0;
    for (; places < WIRE_MOST_DEVICES && r->gpus[places]; places++) {
        changed |= r->gpus[places]->seat.fee.changed;
        r->gpus[places]->seat.fee.changed = false;
    }
    if (!changed)
        return 0;
    size_t count = 0;
    out[count++] = (ledger_debt){.rig = r->record.id};
    for (size_t i = 0; i < places; i++) {
        const fee_debt *debts = r->gpus[i]->seat.fee.debts;
        for (const fee_debt *debt = debts; debt < debts + MOST_FEE_ALGORITHMS; debt++) {
            if (!debt->algorithm)
                continue;
            out[count] = (ledger_debt){r->record.id, "", debt->algorithm, debt->owed, debt->due};
            text_copy(out[count++].device, sizeof out->device, r->gpus[i]->id);
        }
    }
    return count;
}
