/* Lists the devices in another process, so that a driver that hangs or crashes ends only that: once
 * at the start, and again when the PCI bus changes and for as long as a GPU is missing. */
#pragma once

#include <uv.h>

#include "agent/ipc/socket.h"
#include "common/clock.h"
#include "kernels/opencl/bus.h"
#include "kernels/opencl/device.h"

/* device_discover() with a time limit, for a caller that has started no thread. The devices'
 * handles are NULL. A driver that hangs or crashes leaves the list empty. */
bool discovery_run(const char *devices, duration limit, device_table *list, error *err);

/* Appends the new devices to `known`, and replaces its missing ones. A known device stays, since
 * its worker tells when it fails. Returns whether anything has changed. */
bool discovery_merge(device_table *known, const device_table *found);

typedef struct rescan rescan;

typedef struct {
    const char *devices, *log_level; /* the agent's options; they must outlast the rescan */
    duration limit;
    bool (*listed)(void *context, const device_table *found); /* returns whether any is missing */
    void *context;
} rescan_options;

/* `bus` and `any_missing` are those of the first listing. */
rescan *rescan_open(uv_loop_t *loop, const rescan_options *options, const bus_list *bus,
                    bool any_missing);

/* Kills its process and clears the pointer, which may be NULL. */
void rescan_close(rescan **r);

/* Call it several times a second. */
void rescan_advance(rescan *r, instant now);

/* The work of the process that a rescan starts. */
bool rescan_serve(ipc_socket *supervisor, const char *devices);
