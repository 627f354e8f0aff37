/* rookeryctl's subcommands. Each has a ctl_settings for context, and returns the exit status. */
#pragma once

#include "common/options.h"

typedef struct {
    const char *state_dir;
} ctl_settings;

int ctl_audit(int argc, char **argv, void *context);
int ctl_backup(int argc, char **argv, void *context);
int ctl_gpu(int argc, char **argv, void *context);
int ctl_hash(int argc, char **argv, void *context);
int ctl_health(int argc, char **argv, void *context);
int ctl_losses(int argc, char **argv, void *context);
int ctl_pause(int argc, char **argv, void *context);
int ctl_reload(int argc, char **argv, void *context);
int ctl_report(int argc, char **argv, void *context);
int ctl_resume(int argc, char **argv, void *context);
int ctl_rig(int argc, char **argv, void *context);
int ctl_shares(int argc, char **argv, void *context);
int ctl_statement(int argc, char **argv, void *context);
int ctl_status(int argc, char **argv, void *context);
int ctl_token(int argc, char **argv, void *context);
int ctl_verify(int argc, char **argv, void *context);

/* Prints why a command failed, and returns EXIT_FAILED. */
int ctl_fail(const char *cause);

/* As client_post(), but it prints the answer and returns the exit status. */
int ctl_post(const char *state_dir, const char *route, const char *const *parameters);

typedef struct {
    const char *route;
    const char *parameters[2]; /* the name of each operand that it may have */
    size_t required;           /* how many it must have */
} ctl_request;

/* Runs a command that does nothing but post its operands. */
int ctl_post_operands(const command *cmd, int argc, char **argv, const ctl_settings *settings,
                      ctl_request request);
