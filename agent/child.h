/* A worker, a reader of sensors or a rescan, from the supervisor's side. It is this program run
 * again, since a process that has ZeroMQ's threads cannot fork and then load a driver. */
#pragma once

#include <uv.h>

#include "agent/settings.h"
#include "proto/message.h"

typedef struct child child;

typedef struct {
    void (*received)(void *context, const Wire__Up *message);
    /* After its last message. The child is gone: forget the pointer. */
    void (*ended)(void *context, const char *how);
    void *context;
} child_events;

child *child_start_worker(uv_loop_t *loop, const settings *set, const device *dev,
                          const algorithm *alg, const child_events *events, error *err);
child *child_start_reader(uv_loop_t *loop, const settings *set, const device *dev,
                          const child_events *events, error *err);

/* The child finds the open file `answer_file` as this descriptor. */
enum { CHILD_ANSWER_DESCRIPTOR = 4 };
child *child_start_rescan(uv_loop_t *loop, const settings *set, int answer_file,
                          const child_events *events, error *err);

/* Never waits. Returns false when the worker has stopped reading. */
bool child_send(child *c, const Wire__Down *message);

/* Asks it to report its totals and end. */
void child_dismiss(child *c);

/* A process that is stuck in a driver may outlive even this. */
void child_kill(child *c);

/* Kills it and waits for nothing: no event follows. Clears the pointer, which may be NULL. */
void child_abandon(child **c);
