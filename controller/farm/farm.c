#include "controller/farm/farm.h"

#include <sodium.h>

#include "controller/farm/gpus.h"

bool farm_open(farm_state *farm, error *err) {
    const stored_rigs *known = ledger_known_rigs(farm->ledger);
    roster_open(&farm->roster, known->rigs, known->rig_count, known->revoked, known->revoked_count);
    gpus_restore(farm);
    pauses_configure(&farm->pauses, farm->config);
    for (size_t i = 0; i < known->pause_count; i++)
        pauses_put(&farm->pauses, &known->pauses[i]);
    return identity_load(farm->config->state_dir, &farm->identity, err);
}

void farm_close(farm_state *farm) {
    for (size_t i = 0; i < farm->roster.count; i++)
        gpus_reset_work(farm, farm->roster.rigs[i]);
    roster_close(&farm->roster);
    pauses_close(&farm->pauses);
    sodium_memzero(&farm->identity, sizeof farm->identity);
}

void farm_configure(farm_state *farm, const config *cfg) {
    farm->config = cfg;
    pauses_configure(&farm->pauses, cfg);
}

bool farm_put_pause(farm_state *farm, const ledger_pause *record) {
    const pause_rule *rule = pauses_put(&farm->pauses, record);
    if (rule)
        ledger_put_pause(farm->ledger, &rule->record, true);
    return rule != NULL;
}

void farm_remove_pause(farm_state *farm, pause_rule *rule) {
    ledger_put_pause(farm->ledger, &rule->record, false);
    pauses_remove(&farm->pauses, rule);
}
