/* What an operator can order. A command acts at once, and answers when its change is on the disk.
 */
#pragma once

#include "controller/work/scheduler.h"

typedef enum {
    COMMAND_DONE,
    COMMAND_PENDING,  /* `finished` gets the result, on a later turn of the loop */
    COMMAND_UNSTORED, /* it is in force, but the ledger is behind */
    COMMAND_INVALID,
    COMMAND_NOT_FOUND,
    COMMAND_CONFLICT,
    COMMAND_FAILED,
} command_result;

/* What commands act on. */
typedef struct {
    uv_loop_t *loop;
    farm_state *farm;
    scheduler *scheduler;
    bool (*reload)(void *context, error *err); /* reads the configuration again */
    void *context;
} command_target;

/* It need only last for the call. */
typedef struct {
    const command_target *on;
    const char *rig, *device, *label, *reason, *new_name, *key, *owner; /* as typed; or NULL */
    bool at_once, all;
    void (*finished)(void *context, command_result result, const char *answer);
    void *context;
    error answer; /* for the operator: what it did, or why not */
} farm_command;

command_result command_pause(farm_command *c);
command_result command_resume(farm_command *c);
command_result command_forget_gpus(farm_command *c);
command_result command_release_gpus(farm_command *c);
command_result command_forget_rig(farm_command *c);
command_result command_rename_rig(farm_command *c);
command_result command_replace_rig(farm_command *c);
command_result command_revoke_rig(farm_command *c);
command_result command_change_owner(farm_command *c);
command_result command_rotate_token(farm_command *c);
command_result command_reload(farm_command *c);

/* The rest is for the commands themselves. */

#define ANSWER(c, result, ...) (error_set(&(c)->answer, __VA_ARGS__), (result))

/* For one that has made a change: logs its answer, and gives it once the ledger has the change. */
command_result command_confirm(const farm_command *c);

/* The rig that it names; or NULL, with the cause in its answer. */
rig *command_find_rig(farm_command *c);

/* The GPU with that id; or likewise. */
gpu *command_find_gpu(farm_command *c, const rig *r, const char *id);

void command_disconnect(rig *r, const char *cause);
