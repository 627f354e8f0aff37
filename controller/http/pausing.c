#include "controller/http/pausing.h"

#include <string.h>

#include "common/memory.h"
#include "common/text.h"
#include "controller/http/control.h"

/* The GPUs that a request names. */
typedef struct {
    pause_rule rule;
    const rig *rig; /* NULL for the farm or a label */
    error name;
    size_t gpus, paused_here, lifted, paused_elsewhere;
} choice;

/* An empty name, as from a script's unset variable, must not mean the farm. */
static bool read_word(const http_request *request, const char *name, char *out, size_t size,
                      error *err) {
    const char *value = http_parameter(request, name);
    error shown;
    return !value ||
           (*value && text_copy(out, size, value) &&
            strcmp(text_printable(shown.text, sizeof shown.text, value), value) == 0) ||
           FAIL(err, "--%s must be one line of UTF-8 text, of 1 to %zu bytes", name, size - 1);
}

/* Returns 0, or the status of the refusal. */
static unsigned read_choice(fleet *f, const http_request *request, choice *out, error *err) {
    ledger_pause *p = &out->rule.record;
    char rig_name[LEDGER_NAME_SIZE] = "";
    if (!read_word(request, "rig", rig_name, sizeof rig_name, err) ||
        !read_word(request, "device", p->device, sizeof p->device, err) ||
        !read_word(request, "label", p->label, sizeof p->label, err) ||
        !read_word(request, "reason", p->reason, sizeof p->reason, err))
        return HTTP_BAD_REQUEST;
    if (*rig_name ? *p->label : *p->device) {
        error_set(err, "give a label, a rig, or a rig and its device");
        return HTTP_BAD_REQUEST;
    }
    error_set(&out->name, "%s%s", *p->label ? "label " : "the farm", p->label);
    if (!*rig_name)
        return 0;
    out->rig = control_find_rig(f, rig_name, err);
    if (!out->rig)
        return HTTP_NOT_FOUND;
    p->rig = out->rig->record.id;
    match_spell_device(p->device, sizeof p->device);
    error_set(&out->name, "%s%srig %s", p->device, *p->device ? " of " : "", rig_name);
    return 0;
}

/* A rig whose cards are not known may have any. */
static bool check_choice(const pause_set *set, choice *c, error *err) {
    ledger_pause *p = &c->rule.record;
    if (*p->label && !match_label(set->config->labels, p->label, &c->rule.labelled, err))
        return FAIL(err, "--label %s", err->text);
    return !c->rig || !*p->device || rig_find_gpu(c->rig, p->device) ||
           (c->rig->gpu_count == 0 && match_spell_device(p->device, sizeof p->device)) ||
           FAIL(err, "rig %s has no device \"%s\"; 'rookeryctl status' lists them",
                c->rig->record.name, p->device);
}

static void count_gpu(choice *c, gpu *g, bool lifts, Wire__Pause__Scope narrowest) {
    gpu_pause *p = &g->pause;
    bool lifted = lifts && p->foreign && p->foreign_absent && p->foreign_scope <= narrowest;
    if (lifted && p->lift == LIFT_NONE)
        p->lift = LIFT_WAITING;
    c->gpus++;
    c->lifted += lifted;
    c->paused_here += p->due;
    c->paused_elsewhere += p->foreign && !lifted;
}

/* With `lifts` it also ends the pauses, up to that scope, of controllers that are out of reach. */
static void count_gpus(fleet *f, choice *c, bool lifts, Wire__Pause__Scope narrowest) {
    const roster *all = fleet_roster(f);
    for (size_t i = 0; i < all->count; i++) {
        rig *r = all->rigs[i];
        r->pauses_settled &= !lifts;
        for (size_t k = 0; r->connected && k < r->gpu_count; k++) {
            if (r->gpus[k]->present && pause_covers(&c->rule, r, r->gpus[k]))
                count_gpu(c, r->gpus[k], lifts, narrowest);
        }
    }
}

static unsigned begin_pause(const intake *in, const http_request *request, choice *c, error *said) {
    pause_set *set = fleet_pauses(in->fleet);
    if (!check_choice(set, c, said))
        return HTTP_NOT_FOUND;
    c->rule.record.since = clock_unix_time();
    const pause_rule *rule = pauses_put(set, &c->rule.record);
    if (!rule) {
        error_set(said, "there are %d pauses, which is the limit; pause whole rigs or a label",
                  MOST_PAUSES);
        return HTTP_CONFLICT;
    }
    ledger_put_pause(in->ledger, &rule->record, true);
    bool at_once = http_flag(request, "now");
    fleet_match_pauses(in->fleet, at_once);
    count_gpus(in->fleet, c, false, WIRE__PAUSE__SCOPE__FARM);
    error_set(said, "Paused %s. Connected GPUs that stop %s: %zu.", c->name.text,
              at_once ? "at once" : "in turn", c->gpus);
    return 0;
}

static size_t remove_pauses(const intake *in, const choice *c, bool all) {
    pause_set *set = fleet_pauses(in->fleet);
    const pause_rule *named = pauses_find(set, &c->rule.record);
    size_t before = set->count;
    for (size_t i = before; i-- > 0;) {
        if (all || &set->rules[i] == named) {
            ledger_put_pause(in->ledger, &set->rules[i].record, false);
            pauses_remove(set, &set->rules[i]);
        }
    }
    return before - set->count;
}

static unsigned end_pause(const intake *in, const http_request *request, choice *c, error *said) {
    Wire__Pause__Scope scope = pause_scope(&c->rule.record);
    bool all = http_flag(request, "all");
    if (all && scope != WIRE__PAUSE__SCOPE__FARM) {
        error_set(said, "--all takes no rig or label");
        return HTTP_BAD_REQUEST;
    }
    bool known = check_choice(fleet_pauses(in->fleet), c, said);
    size_t ended = remove_pauses(in, c, all);
    if (!known && ended == 0)
        return HTTP_NOT_FOUND;
    fleet_match_pauses(in->fleet, false);
    count_gpus(in->fleet, c, true, all ? WIRE__PAUSE__SCOPE__CARD : scope);
    ended += c->lifted;
    error_set(said, ended > 0 ? "Resumed %s." : "There is no pause of %s itself.", c->name.text);
    if (c->paused_here > 0)
        error_set(said, "%s GPUs that another pause still covers: %zu; see 'rookeryctl status'.",
                  said->text, c->paused_here);
    if (c->paused_elsewhere > 0)
        error_set(said, "%s GPUs that stay paused by another controller: %zu.", said->text,
                  c->paused_elsewhere);
    /* A script may resume twice, but must not believe that it has started a rig which stays off. */
    bool in_vain = ended == 0 && c->gpus > 0 && MAX(c->paused_here, c->paused_elsewhere) == c->gpus;
    return in_vain ? HTTP_CONFLICT : 0;
}

static http_reply answer(const status_sources *from, http_request *request,
                         unsigned (*act)(const intake *, const http_request *, choice *, error *)) {
    choice c = {0};
    error said;
    unsigned refusal = read_choice(from->intake->fleet, request, &c, &said);
    if (refusal == 0)
        refusal = act(from->intake, request, &c, &said);
    match_free(&c.rule.labelled);
    return refusal ? control_refuse(refusal, &said) : control_confirm(from, request, &said);
}

http_reply pausing_pause(void *context, http_request *request) {
    return answer(context, request, begin_pause);
}

http_reply pausing_resume(void *context, http_request *request) {
    return answer(context, request, end_pause);
}

json_t *pausing_describe(fleet *f) {
    const pause_set *set = fleet_pauses(f);
    json_t *list = json_array();
    for (size_t i = 0; i < set->count; i++) {
        const ledger_pause *p = &set->rules[i].record;
        const rig *r = roster_find_id(fleet_roster(f), p->rig);
        char since[TIME_TEXT_SIZE];
        json_array_append_new(
            list, json_pack("{ss? ss? ss? ss ss}", "rig", r ? r->record.name : NULL, "device",
                            *p->device ? p->device : NULL, "label", *p->label ? p->label : NULL,
                            "reason", p->reason, "since", clock_format(p->since, since)));
    }
    return list;
}
