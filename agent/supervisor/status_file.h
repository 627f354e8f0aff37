/* The file of `run --status-file`, for programs on the rig. docs/api.md gives its fields. */
#pragma once

#include <uv.h>

#include "agent/gpu/manager.h"

enum { STATUS_FILE_FORMAT = 1 };

typedef struct status_file status_file;

typedef struct {
    int sessions;
    Wire__Verdicts shares;
    const device_table *devices;
    gpu_manager *const *gpus; /* in their order */
} rig_status;

/* Whether a status file can be written there, and would replace nothing but a plain file. */
bool status_file_check(const char *path, error *err);

/* The path must outlast it. */
status_file *status_file_open(uv_loop_t *loop, const char *path, instant now);

/* Removes the file and clears the pointer. The loop must have ended. */
void status_file_close(status_file **f);

/* True once a second, unless the disk is still busy with the last one. */
bool status_file_is_due(const status_file *f, instant now);

/* Replaces the file on another thread, so that a slow disk delays no lease. It must be due. */
void status_file_write(status_file *f, const rig_status *status, instant now);
