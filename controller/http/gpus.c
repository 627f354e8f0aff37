#include "controller/http/gpus.h"

#include "common/text.h"
#include "controller/farm/gpus.h"
#include "controller/http/control.h"

typedef struct {
    bool (*apply)(rig *r, gpu *g); /* false for a card that it is not for */
    const char *done, *unfit;
} card_change;

static bool forget(rig *r, gpu *g) {
    if (r->connected && g->present)
        return false;
    rig_forget_gpu(r, g);
    return true;
}

/* A rig that is away has not said which cards it lacks, so there each must be named. */
static bool forget_if_missing(rig *r, gpu *g) {
    return r->connected && forget(r, g);
}

static gpu *find_gpu(const rig *r, const char *typed, error *err) {
    char id[LEDGER_NAME_SIZE];
    text_printable(id, sizeof id, typed);
    match_spell_device(id, sizeof id);
    gpu *g = rig_find_gpu(r, id);
    if (!g)
        error_set(err, "rig %s has no device \"%s\"; 'rookeryctl status' lists them",
                  r->record.name, id);
    return g;
}

/* Without a device it goes through all of the rig's. */
static http_reply change_cards(const status_sources *from, http_request *request,
                               const card_change *change) {
    const char *name = http_parameter(request, "rig");
    const char *device = http_parameter(request, "device");
    error said;
    rig *r = control_find_rig(from->intake->fleet, name ? name : "", &said);
    const gpu *named = r && device ? find_gpu(r, device, &said) : NULL;
    if (!r || (device && !named))
        return control_refuse(HTTP_NOT_FOUND, &said);
    error changed = {""};
    for (size_t i = r->gpu_count; i-- > 0;) {
        char id[WIRE_DEVICE_ID_SIZE];
        text_copy(id, sizeof id, r->gpus[i]->id);
        if ((!named || named == r->gpus[i]) && change->apply(r, r->gpus[i]))
            error_set(&changed, "%s%s%s", id, *changed.text ? ", " : "", changed.text);
    }
    if (!*changed.text) {
        error_set(&said, "%s of rig %s %s", named ? named->id : "every card", r->record.name,
                  change->unfit);
        return control_refuse(HTTP_CONFLICT, &said);
    }
    fleet_change_cards(from->intake->fleet, r);
    error_set(&said, "%s at rig %s: %s.", change->done, r->record.name, changed.text);
    return control_confirm(from, request, &said);
}

http_reply gpus_release(void *context, http_request *request) {
    return change_cards(
        context, request,
        &(card_change){cards_release, "Released", "is neither quarantined nor set aside"});
}

http_reply gpus_forget(void *context, http_request *request) {
    bool named = http_parameter(request, "device") != NULL;
    return change_cards(context, request,
                        &(card_change){named ? forget : forget_if_missing, "Forgotten",
                                       "was there at its last report; to leave a card unused, set "
                                       "\"enabled\": false for it under \"devices\""});
}
