#include "common/hex.h"
#include "controller/commands/commands.h"
#include "controller/farm/gpus.h"

/* Changes the rig, and says in the answer what it did, or why not. */
typedef bool rig_change(farm_command *c, farm_state *farm, rig *r);

static command_result change_rig(farm_command *c, rig_change *change) {
    rig *r = command_find_rig(c);
    if (!r || !change(c, c->on->farm, r))
        return r ? COMMAND_CONFLICT : COMMAND_NOT_FOUND;
    ledger_put_rig(c->on->farm->ledger, &r->record);
    return command_confirm(c);
}

static bool forget(farm_command *c, farm_state *farm, rig *r) {
    if (!roster_forget(&farm->roster, r, &c->answer))
        return false;
    gpus_reset_work(farm, r);
    for (size_t i = farm->pauses.count; i-- > 0;) {
        if (farm->pauses.rules[i].record.rig == r->record.id)
            farm_remove_pause(farm, &farm->pauses.rules[i]);
    }
    return ANSWER(c, true, "Rig %s is forgotten. Its shares stay in the ledger.", r->record.name);
}

command_result command_forget_rig(farm_command *c) {
    return change_rig(c, forget);
}

static bool rename_rig(farm_command *c, farm_state *farm, rig *r) {
    if (!roster_rename(&farm->roster, r, c->new_name ? c->new_name : "", &c->answer))
        return false;
    scheduler_match_rig(c->on->scheduler, r, false);
    return ANSWER(c, true, "Rig %s is now named %s, in its history too.", c->rig, r->record.name);
}

command_result command_rename_rig(farm_command *c) {
    return change_rig(c, rename_rig);
}

static bool replace(farm_command *c, farm_state *farm, rig *r) {
    const rig_record before = r->record;
    if (!roster_replace(&farm->roster, r, c->key, clock_now(), &c->answer))
        return false;
    ledger_revoke(farm->ledger, before.key);
    char key[KEY_TEXT_SIZE];
    return ANSWER(c, true,
                  "Rig %s now has the key %s, and joins at its next try. Its old key is revoked.",
                  r->record.name, rig_key_text(r->record.key, key));
}

command_result command_replace_rig(farm_command *c) {
    return change_rig(c, replace);
}

static void revoke_key(farm_state *farm, const rig_key key) {
    rig *r = roster_revoke(&farm->roster, key);
    ledger_revoke(farm->ledger, key);
    if (r)
        command_disconnect(r, REASON_REVOKED);
}

static bool revoke_rig(farm_command *c, farm_state *farm, rig *r) {
    revoke_key(farm, r->record.key);
    return ANSWER(c, true,
                  "Rig %s is revoked. With its join token it could come back under a new key: "
                  "'rookeryctl token rotate' prevents that.",
                  r->record.name);
}

command_result command_revoke_rig(farm_command *c) {
    if (!c->key)
        return change_rig(c, revoke_rig);
    if (c->rig)
        return ANSWER(c, COMMAND_INVALID, "give a name or a key, not both");
    rig_key key;
    size_t size = 0;
    if (!hex_decode(c->key, key, sizeof key, &size, &c->answer) || size != sizeof key)
        return ANSWER(c, COMMAND_INVALID,
                      "the key must be %zu hexadecimal digits, as 'rookeryctl rig revoked' prints",
                      2 * sizeof key);
    revoke_key(c->on->farm, key);
    char shown[KEY_TEXT_SIZE];
    error_set(&c->answer, "The key %s is revoked.", rig_key_text(key, shown));
    return command_confirm(c);
}
