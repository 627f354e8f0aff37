/* One run of the rig's own hook. docs/operating.md says what the program gets. */
#pragma once

#include <uv.h>

#include "common/clock.h"
#include "kernels/opencl/device.h"

typedef struct hook hook;

/* From the agent's own options, never from a message. */
typedef struct {
    const char *program; /* NULL for none */
    duration limit;
    const char *rig_name;
} hook_options;

typedef struct {
    const char *event;
    const device *dev; /* this and the event must outlast the run */
    const char *algorithm, *reason;
} hook_event;

/* Whether the path names a program that this user may run. */
bool hook_check(const char *program, error *err);

/* Returns NULL when there is no hook, or it cannot be started, which is logged. */
hook *hook_start(uv_loop_t *loop, const hook_options *options, const hook_event *details,
                 instant now);

/* Kills it at its time limit. Once it is over, logs how it went and clears the pointer, which may
 * be NULL. Call it several times a second. */
void hook_advance(hook **h, instant now);

/* Kills it and clears the pointer, which may be NULL. The loop must run on to free it. */
void hook_close(hook **h);
