/* The rig's main process. It joins the controllers' links to the GPUs, and loads no driver. */
#pragma once

#include "agent/gpu/manager.h"
#include "agent/link/failover.h"
#include "agent/link/identity.h"
#include "common/notify.h"
#include "kernels/opencl/bus.h"

typedef struct {
    const settings *set;
    const char *name;
    rig_identity *id;
    controller_list controllers;
    device_table devices; /* at the start */
    const bus_list *bus;  /* just before those were listed; NULL if no GPU is selected */
    gpu_rules rules;
    const char *status_file; /* NULL for none */
    service_notifier systemd;
} rig_config;

/* Mines until SIGTERM or SIGINT. */
bool supervisor_run(const rig_config *rig, error *err);
