/* Driver calls in a forked process, so that a crash or a hang ends that process alone and the
 * caller never loads the driver. The caller must not have started a thread. */
#pragma once

#include <sys/types.h>

#include "common/clock.h"
#include "common/error.h"

/* Zeroed memory that later children share with the caller. It lasts as long as the process. */
void *isolate_shared_memory(size_t size);

/* Runs `task` in a child that dies with the caller. Returns its pid, or -1. */
pid_t isolate_start(void (*task)(void *), void *argument, error *err);

/* Returns true, once, when the child has ended; `how` then says in what way. Never waits. */
bool isolate_ended(pid_t child, error *how);

/* Waits for that. At the deadline it kills the child and returns false at once, since a process
 * that is stuck in a driver may outlive even SIGKILL. */
bool isolate_wait(pid_t child, instant deadline, error *how);

/* Words for the end of a process: "was ended by signal 11 (Segmentation fault)". */
void isolate_describe_end(int exit_status, int signal_number, error *how);
