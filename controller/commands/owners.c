#include <string.h>

#include "controller/commands/commands.h"
#include "controller/config/owner.h"
#include "controller/farm/gpus.h"
#include "proto/check.h"

/* Someone may have their hands in a rig that is paused. */
static void pass_on_pauses(farm_state *farm, const rig *from, const rig *to) {
    for (size_t i = farm->pauses.count; i-- > 0;) {
        ledger_pause record = farm->pauses.rules[i].record;
        if (record.rig != from->record.id)
            continue;
        farm_remove_pause(farm, &farm->pauses.rules[i]);
        record.rig = to->record.id;
        farm_put_pause(farm, &record);
    }
}

/* A solution that is still on its way is then stale, and not the GPU's fault. */
static void pass_on_gpus(const farm_state *farm, const rig *from, rig *to) {
    for (size_t i = 0; i < from->gpu_count; i++) {
        const gpu *old = from->gpus[i];
        const gpu_description same = {old->id, old->model, old->vendor, old->driver,
                                      .memory_bytes = old->memory_bytes};
        gpu *g = gpus_add(farm, to, &same);
        g->quarantined = old->quarantined;
        g->work->records.highest_forgotten = old->work->records.highest_forgotten;
    }
    gpus_save(to, farm->ledger);
}

/* The ledger books a GPU's time and energy to its rig's record. So the old record is closed, and
 * keeps its owner's past, and the key begins another. */
static bool hand_over(farm_command *c, rig *old) {
    farm_state *farm = c->on->farm;
    command_disconnect(old, "it has a new owner, and joins again shortly");
    if (!roster_forget(&farm->roster, old, &c->answer))
        return false;
    gpus_reset_work(farm, old);
    ledger_put_rig(farm->ledger, &old->record);
    bool changed = false;
    rig *r = roster_enrol(&farm->roster, old->record.key, old->record.name, c->owner, &changed);
    memcpy(r->record.agent_name, old->record.agent_name, sizeof r->record.agent_name);
    ledger_put_rig(farm->ledger, &r->record);
    pass_on_pauses(farm, old, r);
    pass_on_gpus(farm, old, r);
    scheduler_match_rig(c->on->scheduler, r, true);
    return true;
}

command_result command_change_owner(farm_command *c) {
    const char *owner = c->owner;
    if (!owner)
        return ANSWER(c, COMMAND_INVALID, "owner is missing; an empty one stands for the farm");
    if (*owner && !check_name("the owner", owner, &c->answer))
        return COMMAND_INVALID;
    rig *r = command_find_rig(c);
    if (!r)
        return COMMAND_NOT_FOUND;
    if (r->revoked)
        return ANSWER(c, COMMAND_CONFLICT,
                      "rig %s is revoked; forget it, and let it join with a new key", c->rig);
    bool is_new = strcmp(r->record.owner, owner) != 0;
    if (is_new && !hand_over(c, r))
        return COMMAND_CONFLICT;
    error_set(&c->answer, "Rig %s %s belongs to %s.%s%s", c->rig, is_new ? "now" : "already",
              *owner ? owner : "the farm", is_new ? " Its past stays with its earlier owner." : "",
              *owner && !owners_find(c->on->farm->config, owner)
                  ? " It idles until \"owners\" in the configuration has that name."
                  : "");
    return command_confirm(c);
}
