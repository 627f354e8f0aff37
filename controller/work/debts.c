#include "controller/work/debts.h"

#include "common/text.h"
#include "controller/farm/gpus.h"
#include "controller/work/dispatch.h"

_Static_assert(MAX_DEBTS_OF_A_RIG > MAX_GPUS_OF_A_RIG * MAX_FEE_ALGORITHMS, "they fit a round");

/* A forgotten GPU's debt waits in its place, for the next one that the rig lists. */
static gpu *debtor(const farm_state *farm, rig *r, const char *device) {
    gpu *g = rig_find_gpu(r, device);
    if (g || r->gpu_count == MAX_GPUS_OF_A_RIG)
        return g ? g : r->gpus[0];
    g = gpus_add(farm, r, &(gpu_description){device, "", "", .driver = ""});
    gpus_forget(farm, r, g);
    return g;
}

void debts_restore(const farm_state *farm) {
    const stored_rigs *known = ledger_known_rigs(farm->ledger);
    for (size_t i = 0; i < known->debt_count; i++) {
        const ledger_debt *debt = &known->debts[i];
        rig *r = roster_find_id(&farm->roster, debt->rig);
        if (r)
            fee_restore(&debtor(farm, r, debt->device)->work->fee, debt->algorithm, debt->owed,
                        debt->due);
    }
}

size_t debts_take(const rig *r, ledger_debt out[MAX_DEBTS_OF_A_RIG]) {
    bool changed = false;
    size_t places = 0;
    for (; places < MAX_GPUS_OF_A_RIG && r->gpus[places]; places++) {
        changed |= r->gpus[places]->work->fee.changed;
        r->gpus[places]->work->fee.changed = false;
    }
    if (!changed)
        return 0;
    size_t count = 0;
    out[count++] = (ledger_debt){.rig = r->record.id};
    for (size_t i = 0; i < places; i++) {
        const fee_debt *debts = r->gpus[i]->work->fee.debts;
        for (const fee_debt *debt = debts; debt < debts + MAX_FEE_ALGORITHMS; debt++) {
            if (!debt->algorithm)
                continue;
            out[count] = (ledger_debt){r->record.id, "", debt->algorithm, debt->owed, debt->due};
            text_copy(out[count++].device, sizeof out->device, r->gpus[i]->id);
        }
    }
    return count;
}
