#include "controller/http/control.h"

#include <sodium.h>
#include <stdlib.h>

#include "common/hex.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/text.h"

/* Changes the rig, and says in `said` what it did, or why not. */
typedef bool rig_change(const intake *in, rig *r, const http_request *request, error *said);

typedef struct {
    http_request *request;
    error said;
} awaited_commit;

/* Controllers do not talk to each other. */
static const char *reminder(const config *cfg) {
    return cfg->partition.count > 1 ? " Do the same at the farm's other controllers." : "";
}

static void on_committed(void *context, ledger_result result) {
    awaited_commit *wait = context;
    bool stored = result == LEDGER_STORED;
    error_set(&wait->said, "%s%s\n", wait->said.text,
              stored ? ""
                     : " The ledger is behind: if the controller stops before it has caught up, "
                       "this is undone.");
    http_finish(wait->request, http_text(stored ? HTTP_DONE : HTTP_ACCEPTED, wait->said.text));
    free(wait);
}

http_reply control_confirm(const status_sources *from, http_request *request, const error *said) {
    log_info("by command: %s", said->text);
    awaited_commit *wait = must_alloc(1, sizeof *wait);
    wait->request = request;
    error_set(&wait->said, "%s%s", said->text, reminder(from->config));
    ledger_confirm(from->intake->ledger, on_committed, wait);
    return http_pending();
}

http_reply control_refuse(unsigned status, error *why) {
    error_set(why, "%s\n", why->text);
    return http_text(status, why->text);
}

rig *control_find_rig(fleet *f, const char *name, error *err) {
    rig *r = roster_find_name(fleet_roster(f), name);
    if (!r)
        error_set(err, "no rig is named \"%.200s\"; 'rookeryctl rig list' shows them", name);
    return r;
}

static http_reply change_rig(const status_sources *from, http_request *request,
                             rig_change *change) {
    const intake *in = from->intake;
    const char *name = http_parameter(request, "name");
    error said;
    rig *r = control_find_rig(in->fleet, name ? name : "", &said);
    if (!r || !change(in, r, request, &said))
        return control_refuse(r ? HTTP_CONFLICT : HTTP_NOT_FOUND, &said);
    ledger_put_rig(in->ledger, &r->record);
    return control_confirm(from, request, &said);
}

static bool forget(const intake *in, rig *r, const http_request *request, error *said) {
    (void)request;
    if (!roster_forget(fleet_roster(in->fleet), r, said))
        return false;
    pause_set *set = fleet_pauses(in->fleet);
    for (size_t i = set->count; i-- > 0;) {
        if (set->rules[i].record.rig == r->record.id) {
            ledger_put_pause(in->ledger, &set->rules[i].record, false);
            pauses_remove(set, &set->rules[i]);
        }
    }
    error_set(said, "Rig %s is forgotten. Its shares stay in the ledger.", r->record.name);
    return true;
}

static bool rename_rig(const intake *in, rig *r, const http_request *request, error *said) {
    const char *name = http_parameter(request, "new_name");
    const ledger_rig before = r->record;
    if (!roster_rename(fleet_roster(in->fleet), r, name ? name : "", said))
        return false;
    fleet_match_rig(in->fleet, r, false);
    error_set(said, "Rig %s is now named %s, in its history too.", before.name, r->record.name);
    return true;
}

static bool replace(const intake *in, rig *r, const http_request *request, error *said) {
    const ledger_rig before = r->record;
    if (!roster_replace(fleet_roster(in->fleet), r, http_parameter(request, "key"), clock_now(),
                        said))
        return false;
    ledger_revoke(in->ledger, before.key);
    char key[KEY_TEXT_SIZE];
    error_set(said, "Rig %s now has the key %s, and joins at its next try. Its old key is revoked.",
              r->record.name, rig_key_text(r->record.key, key));
    return true;
}

static void bar(const intake *in, const ledger_key key) {
    rig *r = roster_revoke(fleet_roster(in->fleet), key);
    ledger_revoke(in->ledger, key);
    if (r)
        fleet_dismiss(in->fleet, r, REASON_REVOKED);
}

static http_reply revoke_key(const status_sources *from, http_request *request, const char *text) {
    ledger_key key;
    size_t size = 0;
    error said;
    if (!hex_decode(text, key, sizeof key, &size, &said) || size != sizeof key) {
        error_set(&said,
                  "the key must be %zu hexadecimal digits, as 'rookeryctl rig revoked' prints",
                  2 * sizeof key);
        return control_refuse(HTTP_BAD_REQUEST, &said);
    }
    bar(from->intake, key);
    char shown[KEY_TEXT_SIZE];
    error_set(&said, "The key %s is revoked.", rig_key_text(key, shown));
    return control_confirm(from, request, &said);
}

static bool revoke_rig(const intake *in, rig *r, const http_request *request, error *said) {
    (void)request;
    bar(in, r->record.key);
    error_set(said,
              "Rig %s is revoked. With its join token it could come back under a new key: "
              "'rookeryctl token rotate' prevents that.",
              r->record.name);
    return true;
}

http_reply control_forget(void *context, http_request *request) {
    return change_rig(context, request, forget);
}

http_reply control_rename(void *context, http_request *request) {
    return change_rig(context, request, rename_rig);
}

http_reply control_replace(void *context, http_request *request) {
    return change_rig(context, request, replace);
}

http_reply control_revoke(void *context, http_request *request) {
    const char *key = http_parameter(request, "key");
    if (key && http_parameter(request, "name"))
        return http_text(HTTP_BAD_REQUEST, "give a name or a key, not both\n");
    return key ? revoke_key(context, request, key) : change_rig(context, request, revoke_rig);
}

http_reply control_reload(void *context, http_request *request) {
    (void)request;
    const status_sources *from = context;
    error why;
    error shown;
    if (from->reload(from->context, &why))
        return http_text(HTTP_DONE, "The configuration is reloaded.\n");
    text_printable(shown.text, sizeof shown.text, why.text);
    return control_refuse(HTTP_CONFLICT, &shown);
}

typedef struct {
    const config *config; /* the one that it started with, which never changes */
    identity farm;
} rotation;

static http_reply save_rotation(void *taken) {
    rotation *turn = taken;
    const config *cfg = turn->config;
    error said;
    bool saved = identity_save(cfg->state_dir, &turn->farm, &said);
    if (saved)
        error_set(&said,
                  "Every earlier token is now refused; rigs that have joined stay. The new one is "
                  "in %s/join-token.%s\n",
                  cfg->state_dir, reminder(cfg));
    else
        error_set(&said, "%s; tokens are refused until a rotation is saved, or a restart\n",
                  said.text);
    sodium_memzero(turn, sizeof *turn);
    free(turn);
    return http_text(saved ? HTTP_DONE : HTTP_FAILED, said.text);
}

http_reply control_rotate(void *context, http_request *request) {
    (void)request;
    const status_sources *from = context;
    identity *farm = fleet_identity(from->intake->fleet);
    farm->rotations++;
    log_info("by command: the join token is rotated");
    rotation *turn = must_alloc(1, sizeof *turn);
    *turn = (rotation){from->config, *farm};
    return http_later(save_rotation, turn);
}
