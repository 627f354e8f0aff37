#include "controller/http/ownership.h"

#include <string.h>

#include "controller/config/owner.h"
#include "controller/farm/gpus.h"
#include "controller/http/control.h"
#include "proto/check.h"

/* Someone may have their hands in a rig that is paused. */
static void pass_on_pauses(const intake *in, const rig *from, const rig *to) {
    pause_set *set = fleet_pauses(in->fleet);
    for (size_t i = set->count; i-- > 0;) {
        ledger_pause record = set->rules[i].record;
        if (record.rig != from->record.id)
            continue;
        ledger_put_pause(in->ledger, &record, false);
        pauses_remove(set, &set->rules[i]);
        record.rig = to->record.id;
        pauses_put(set, &record);
        ledger_put_pause(in->ledger, &record, true);
    }
}

/* A find that is still on its way is then stale, and not the card's fault. */
static void pass_on_cards(const intake *in, rig *from, rig *to) {
    for (size_t i = 0; i < from->gpu_count; i++) {
        gpu *old = from->gpus[i];
        gpu *g = rig_add_gpu(to, old->id);
        rig_describe_gpu(to, g, old->model, old->vendor, old->driver, old->memory_bytes);
        g->quarantined = old->quarantined;
        grants_clear(&old->seat.grants);
        g->seat.grants.highest_forgotten = old->seat.grants.highest_forgotten;
    }
    cards_save(to, in->ledger);
}

/* The ledger books a GPU's time and energy to its rig's record. So the old record is closed, and
 * keeps its owner's past, and the key begins another. */
static bool hand_over(const intake *in, rig *old, const char *owner, error *err) {
    roster *all = fleet_roster(in->fleet);
    fleet_dismiss(in->fleet, old, "it has a new owner, and joins again shortly");
    if (!roster_forget(all, old, err))
        return false;
    ledger_put_rig(in->ledger, &old->record);
    bool changed = false;
    rig *r = roster_enrol(all, old->record.key, old->record.name, owner, &changed);
    memcpy(r->record.agent_name, old->record.agent_name, sizeof r->record.agent_name);
    ledger_put_rig(in->ledger, &r->record);
    pass_on_pauses(in, old, r);
    pass_on_cards(in, old, r);
    fleet_match_rig(in->fleet, r, true);
    return true;
}

http_reply ownership_change(void *context, http_request *request) {
    const status_sources *from = context;
    const intake *in = from->intake;
    const char *name = http_parameter(request, "name");
    const char *owner = http_parameter(request, "owner");
    error said;
    if (!owner)
        error_set(&said, "owner is missing; an empty one stands for the farm");
    if (!owner || (*owner && !check_name("the owner", owner, &said)))
        return control_refuse(HTTP_BAD_REQUEST, &said);
    rig *r = control_find_rig(in->fleet, name ? name : "", &said);
    if (!r)
        return control_refuse(HTTP_NOT_FOUND, &said);
    bool is_new = strcmp(r->record.owner, owner) != 0;
    if (r->revoked)
        error_set(&said, "rig %s is revoked; forget it, and let it join with a new key", name);
    if (r->revoked || (is_new && !hand_over(in, r, owner, &said)))
        return control_refuse(HTTP_CONFLICT, &said);
    const config *cfg = in->pools->config;
    error_set(&said, "Rig %s %s belongs to %s.%s%s", name, is_new ? "now" : "already",
              *owner ? owner : "the farm", is_new ? " Its past stays with its earlier owner." : "",
              *owner && !owners_find(cfg, owner)
                  ? " It idles until \"owners\" in the configuration has that name."
                  : "");
    return control_confirm(from, request, &said);
}
