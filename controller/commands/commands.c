#include "controller/commands/commands.h"

#include <sodium.h>
#include <stdlib.h>

#include "common/log.h"
#include "common/memory.h"
#include "common/text.h"

/* Controllers do not talk to each other. */
static const char *reminder(const farm_command *c) {
    bool has_others = c->on->farm->config->partition.count > 1;
    return has_others ? " Do the same at the farm's other controllers." : "";
}

static void on_committed(void *context, ledger_result result) {
    farm_command *c = context;
    if (result != LEDGER_STORED)
        error_set(&c->answer,
                  "%s The ledger is behind: if the controller stops before it has caught up, this "
                  "is undone.",
                  c->answer.text);
    c->finished(c->context, result == LEDGER_STORED ? COMMAND_DONE : COMMAND_UNSTORED,
                c->answer.text);
    free(c);
}

command_result command_confirm(const farm_command *c) {
    log_info("by command: %s", c->answer.text);
    farm_command *waiting = must_alloc(1, sizeof *waiting);
    *waiting = (farm_command){.finished = c->finished, .context = c->context};
    error_set(&waiting->answer, "%s%s", c->answer.text, reminder(c));
    ledger_confirm(c->on->farm->ledger, on_committed, waiting);
    return COMMAND_PENDING;
}

rig *command_find_rig(farm_command *c) {
    const char *name = c->rig ? c->rig : "";
    rig *r = roster_find_name(&c->on->farm->roster, name);
    if (!r)
        error_set(&c->answer, "no rig is named \"%.200s\"; 'rookeryctl rig list' shows them", name);
    return r;
}

gpu *command_find_gpu(farm_command *c, const rig *r, const char *id) {
    gpu *g = rig_find_gpu(r, id);
    if (!g)
        error_set(&c->answer, "rig %s has no GPU \"%s\"; 'rookeryctl status' lists them",
                  r->record.name, id);
    return g;
}

void command_disconnect(rig *r, const char *cause) {
    if (r->connected)
        r->frontend->disconnect(r->frontend->context, r, cause);
}

command_result command_reload(farm_command *c) {
    error why;
    if (c->on->reload(c->on->context, &why))
        return ANSWER(c, COMMAND_DONE, "The configuration is reloaded.");
    text_printable(c->answer.text, sizeof c->answer.text, why.text);
    return COMMAND_CONFLICT;
}

typedef struct {
    uv_work_t work;
    farm_command command;
    char *state_dir;
    farm_identity identity;
    command_result result;
} rotation;

static void save_rotation(uv_work_t *work) {
    rotation *task = work->data;
    error why;
    if (!identity_save(task->state_dir, &task->identity, &why))
        task->result =
            ANSWER(&task->command, COMMAND_FAILED,
                   "%s; tokens are refused until a rotation is saved, or a restart", why.text);
}

static void on_rotation_saved(uv_work_t *work, int status) {
    (void)status;
    rotation *task = work->data;
    task->command.finished(task->command.context, task->result, task->command.answer.text);
    free(task->state_dir);
    sodium_memzero(task, sizeof *task);
    free(task);
}

command_result command_rotate_token(farm_command *c) {
    farm_state *farm = c->on->farm;
    farm->identity.rotations++;
    log_info("by command: the join token is rotated");
    error_set(&c->answer,
              "Every earlier token is now refused; rigs that have joined stay. The new one is in "
              "%s/join-token.%s",
              farm->config->state_dir, reminder(c));
    rotation *task = must_alloc(1, sizeof *task);
    *task = (rotation){
        {.data = task}, *c, must_copy(farm->config->state_dir), farm->identity, COMMAND_DONE};
    uv_queue_work(c->on->loop, &task->work, save_rotation, on_rotation_saved);
    return COMMAND_PENDING;
}
