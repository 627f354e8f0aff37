#include "controller/farm/gpus.h"

#include "common/text.h"
#include "controller/commands/commands.h"

/* Returns false for a GPU that it is not for. */
typedef bool gpu_change(const farm_command *c, rig *r, gpu *g);

/* Without a GPU it goes through all of the rig's. */
static command_result change_gpus(farm_command *c, gpu_change *change, const char *done,
                                  const char *unfit) {
    rig *r = command_find_rig(c);
    char id[LEDGER_NAME_SIZE];
    text_printable(id, sizeof id, c->device ? c->device : "");
    match_normalise_device(id, sizeof id);
    const gpu *named = r && c->device ? command_find_gpu(c, r, id) : NULL;
    if (!r || (c->device && !named))
        return COMMAND_NOT_FOUND;
    error changed = {""};
    for (size_t i = r->gpu_count; i-- > 0;) {
        text_copy(id, sizeof id, r->gpus[i]->id);
        if ((!named || named == r->gpus[i]) && change(c, r, r->gpus[i]))
            error_set(&changed, "%s%s%s", id, *changed.text ? ", " : "", changed.text);
    }
    if (!*changed.text)
        return ANSWER(c, COMMAND_CONFLICT, "%s of rig %s %s", named ? named->id : "every GPU",
                      r->record.name, unfit);
    gpus_save(r, c->on->farm->ledger);
    scheduler_update_rig(c->on->scheduler, r, clock_now());
    error_set(&c->answer, "%s at rig %s: %s.", done, r->record.name, changed.text);
    return command_confirm(c);
}

static bool release(const farm_command *c, rig *r, gpu *g) {
    (void)c;
    return gpus_release(r, g);
}

command_result command_release_gpus(farm_command *c) {
    return change_gpus(c, release, "Released", "is neither quarantined nor set aside");
}

/* A rig that is away has not said which GPUs it lacks, so there each must be named. */
static bool forget(const farm_command *c, rig *r, gpu *g) {
    if (r->connected ? g->present : !c->device)
        return false;
    gpus_forget(c->on->farm, r, g);
    return true;
}

command_result command_forget_gpus(farm_command *c) {
    return change_gpus(c, forget, "Forgotten",
                       "was there at its last report; to leave a GPU unused, set "
                       "\"enabled\": false for it under \"devices\"");
}
