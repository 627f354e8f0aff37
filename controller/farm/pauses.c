#include "controller/farm/pauses.h"

#include <stdlib.h>
#include <string.h>

#include "common/log.h"
#include "common/memory.h"

static void find_labelled(const pause_set *set, pause_rule *rule) {
    error why;
    match_free(&rule->labelled);
    rule->labelled = (gpu_match){0};
    if (*rule->record.label &&
        !match_label(set->config->labels, rule->record.label, &rule->labelled, &why))
        log_warning("a paused label %s, so that pause covers no rig", why.text);
}

void pauses_configure(pause_set *set, const config *cfg) {
    set->config = cfg;
    for (size_t i = 0; i < set->count; i++)
        find_labelled(set, &set->rules[i]);
}

void pauses_close(pause_set *set) {
    for (size_t i = 0; i < set->count; i++)
        match_free(&set->rules[i].labelled);
    free(set->rules);
}

pause_scope pause_scope_of(const ledger_pause *which) {
    if (which->rig != 0)
        return *which->device ? PAUSE_OF_GPU : PAUSE_OF_RIG;
    return *which->label ? PAUSE_OF_LABEL : PAUSE_OF_FARM;
}

pause_rule *pauses_find(const pause_set *set, const ledger_pause *which) {
    for (size_t i = 0; i < set->count; i++) {
        const ledger_pause *p = &set->rules[i].record;
        if (p->rig == which->rig && strcmp(p->device, which->device) == 0 &&
            strcmp(p->label, which->label) == 0)
            return &set->rules[i];
    }
    return NULL;
}

const pause_rule *pauses_put(pause_set *set, const ledger_pause *record) {
    pause_rule *rule = pauses_find(set, record);
    if (rule && *record->reason)
        memcpy(rule->record.reason, record->reason, sizeof record->reason);
    if (rule || set->count == MAX_PAUSES)
        return rule;
    if (!set->rules)
        set->rules = must_alloc(MAX_PAUSES, sizeof *set->rules);
    rule = &set->rules[set->count++];
    *rule = (pause_rule){.record = *record};
    find_labelled(set, rule);
    return rule;
}

void pauses_remove(pause_set *set, pause_rule *rule) {
    match_free(&rule->labelled);
    set->count--;
    memmove(rule, rule + 1, (size_t)(set->rules + set->count - rule) * sizeof *rule);
}

bool pause_covers(const pause_rule *rule, const rig *r, const gpu *g) {
    const ledger_pause *p = &rule->record;
    if (p->rig != 0)
        return p->rig == r->record.id && (!g || !*p->device || strcmp(p->device, g->id) == 0);
    return match_selects(&rule->labelled, &(gpu_traits){r->record.name, "", "", "", 0, ""});
}

static void assign(gpu_pause *p, const ledger_pause *record) {
    static const char *const phrases[] = {"with the farm", "with label ", "with its rig",
                                          "on its own"};
    p->scope = pause_scope_of(record);
    free(p->reason);
    p->reason = must_format("paused %s%s%s%s", phrases[p->scope], record->label,
                            *record->reason ? ": " : "", record->reason);
}

void pauses_match(const pause_set *set, rig *r, bool at_once) {
    const ledger_pause *narrowest[MAX_GPUS_OF_A_RIG] = {0};
    r->pauses_settled = false;
    for (size_t i = 0; i < set->count; i++) {
        const pause_rule *rule = &set->rules[i];
        size_t count = pause_covers(rule, r, NULL) ? r->gpu_count : 0;
        for (size_t k = 0; k < count; k++) {
            if (pause_covers(rule, r, r->gpus[k]) &&
                (!narrowest[k] || pause_scope_of(&rule->record) > pause_scope_of(narrowest[k])))
                narrowest[k] = &rule->record;
        }
    }
    for (size_t k = 0; k < r->gpu_count; k++) {
        gpu *g = r->gpus[k];
        g->pause.due = narrowest[k] != NULL;
        if (g->pause.due)
            assign(&g->pause, narrowest[k]);
        g->paused |= g->pause.due && at_once;
    }
}
