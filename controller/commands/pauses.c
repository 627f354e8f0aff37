#include <string.h>

#include "common/memory.h"
#include "common/text.h"
#include "controller/commands/commands.h"

/* The GPUs that a command names. */
typedef struct {
    pause_rule rule;
    const rig *rig; /* NULL for the farm or a label */
    error name;
    size_t gpus, paused_here, lifted, paused_elsewhere;
} pause_selection;

/* An empty name, as from a script's unset variable, must not mean the farm. */
static bool read_word(const char *name, const char *value, char *out, size_t size, error *err) {
    error shown;
    return !value ||
           (*value && text_copy(out, size, value) &&
            strcmp(text_printable(shown.text, sizeof shown.text, value), value) == 0) ||
           FAIL(err, "--%s must be one line of UTF-8 text, of 1 to %zu bytes", name, size - 1);
}

static command_result read_selection(farm_command *c, pause_selection *out) {
    ledger_pause *p = &out->rule.record;
    char rig_name[RIG_NAME_SIZE];
    if (!read_word("rig", c->rig, rig_name, sizeof rig_name, &c->answer) ||
        !read_word("device", c->device, p->device, sizeof p->device, &c->answer) ||
        !read_word("label", c->label, p->label, sizeof p->label, &c->answer) ||
        !read_word("reason", c->reason, p->reason, sizeof p->reason, &c->answer))
        return COMMAND_INVALID;
    if (c->rig ? c->label : c->device)
        return ANSWER(c, COMMAND_INVALID, "give a label, a rig, or a rig and its GPU");
    error_set(&out->name, "%s%s", c->label ? "label " : "the farm", p->label);
    if (!c->rig)
        return COMMAND_DONE;
    out->rig = command_find_rig(c);
    if (!out->rig)
        return COMMAND_NOT_FOUND;
    p->rig = out->rig->record.id;
    match_normalise_device(p->device, sizeof p->device);
    error_set(&out->name, "%s%srig %s", p->device, c->device ? " of " : "", c->rig);
    return COMMAND_DONE;
}

/* A rig whose GPUs are not known may have any. */
static bool check_selection(farm_command *c, pause_selection *which) {
    ledger_pause *p = &which->rule.record;
    if (c->label &&
        !match_label(c->on->farm->config->labels, p->label, &which->rule.labelled, &c->answer))
        return FAIL(&c->answer, "--label %s", c->answer.text);
    return !which->rig || !c->device || command_find_gpu(c, which->rig, p->device) ||
           (which->rig->gpu_count == 0 && match_normalise_device(p->device, sizeof p->device));
}

static void count_gpu(pause_selection *which, gpu_pause *p, bool lifts, pause_scope narrowest) {
    bool lifted = lifts && p->foreign && p->foreign_absent && p->foreign_scope <= narrowest;
    if (lifted && p->lift == LIFT_NONE)
        p->lift = LIFT_WAITING;
    which->gpus++;
    which->lifted += lifted;
    which->paused_here += p->due;
    which->paused_elsewhere += p->foreign && !lifted;
}

/* With `lifts` it also ends the pauses, up to that scope, of controllers that are out of reach. */
static void count_gpus(const roster *all, pause_selection *which, bool lifts,
                       pause_scope narrowest) {
    for (size_t i = 0; i < all->count; i++) {
        rig *r = all->rigs[i];
        r->pauses_settled &= !lifts;
        for (size_t k = 0; r->connected && k < r->gpu_count; k++) {
            if (r->gpus[k]->present && pause_covers(&which->rule, r, r->gpus[k]))
                count_gpu(which, &r->gpus[k]->pause, lifts, narrowest);
        }
    }
}

static command_result begin_pause(farm_command *c, pause_selection *which) {
    if (!check_selection(c, which))
        return COMMAND_NOT_FOUND;
    which->rule.record.since = clock_unix_time();
    if (!farm_put_pause(c->on->farm, &which->rule.record))
        return ANSWER(c, COMMAND_CONFLICT,
                      "there are %d pauses, which is the limit; pause whole rigs or a label",
                      MAX_PAUSES);
    scheduler_match_pauses(c->on->scheduler, c->at_once);
    count_gpus(&c->on->farm->roster, which, false, PAUSE_OF_FARM);
    error_set(&c->answer, "Paused %s. Connected GPUs that stop %s: %zu.", which->name.text,
              c->at_once ? "at once" : "in turn", which->gpus);
    return command_confirm(c);
}

static size_t remove_pauses(farm_state *farm, const ledger_pause *which, bool all) {
    pause_set *set = &farm->pauses;
    const pause_rule *named = pauses_find(set, which);
    size_t before = set->count;
    for (size_t i = before; i-- > 0;) {
        if (all || &set->rules[i] == named)
            farm_remove_pause(farm, &set->rules[i]);
    }
    return before - set->count;
}

static command_result end_pause(farm_command *c, pause_selection *which) {
    pause_scope scope = pause_scope_of(&which->rule.record);
    if (c->all && scope != PAUSE_OF_FARM)
        return ANSWER(c, COMMAND_INVALID, "--all takes no rig or label");
    bool known = check_selection(c, which);
    size_t ended = remove_pauses(c->on->farm, &which->rule.record, c->all);
    if (!known && ended == 0)
        return COMMAND_NOT_FOUND;
    scheduler_match_pauses(c->on->scheduler, false);
    count_gpus(&c->on->farm->roster, which, true, c->all ? PAUSE_OF_GPU : scope);
    ended += which->lifted;
    error *said = &c->answer;
    error_set(said, ended > 0 ? "Resumed %s." : "There is no pause of %s itself.",
              which->name.text);
    if (which->paused_here > 0)
        error_set(said, "%s GPUs that another pause still covers: %zu; see 'rookeryctl status'.",
                  said->text, which->paused_here);
    if (which->paused_elsewhere > 0)
        error_set(said, "%s GPUs that stay paused by another controller: %zu.", said->text,
                  which->paused_elsewhere);
    /* A script may resume twice, but must not believe that it has started a rig which stays off. */
    bool stay_off = MAX(which->paused_here, which->paused_elsewhere) == which->gpus;
    return ended == 0 && which->gpus > 0 && stay_off ? COMMAND_CONFLICT : command_confirm(c);
}

static command_result run(farm_command *c,
                          command_result (*act)(farm_command *, pause_selection *)) {
    pause_selection which = {0};
    command_result result = read_selection(c, &which);
    if (result == COMMAND_DONE)
        result = act(c, &which);
    match_free(&which.rule.labelled);
    return result;
}

command_result command_pause(farm_command *c) {
    return run(c, begin_pause);
}

command_result command_resume(farm_command *c) {
    return run(c, end_pause);
}
