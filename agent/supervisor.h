/* The rig's main process. It joins the controllers' links to the cards, and loads no driver. */
#pragma once

#include "agent/card.h"
#include "agent/identity.h"
#include "common/notify.h"
#include "kernels/opencl/bus.h"
#include "proto/endpoint.h"

typedef struct {
    const settings *set;
    const char *name;
    identity *id;
    endpoint controllers[MOST_OPTION_VALUES]; /* best first */
    size_t controller_count;
    device_list devices; /* at the start */
    const bus_list *bus; /* just before those were listed; NULL if no GPU is selected */
    card_rules rules;
    const char *status_file; /* NULL for none */
    notifier systemd;
} rig_description;

/* Mines until SIGTERM or SIGINT. */
bool supervisor_run(const rig_description *rig, error *err);
