/* Lists the devices again, in a child process: when the PCI bus changes, and with back-off for as
 * long as one is missing. */
#pragma once

#include <uv.h>

#include "agent/settings.h"
#include "kernels/opencl/bus.h"

typedef struct rescan rescan;

/* Returns whether a device is still missing. */
typedef bool rescan_taker(void *context, const device_list *found);

/* `bus` and `lacking` are those of the first listing. The settings must outlast it. */
rescan *rescan_open(uv_loop_t *loop, const settings *set, const bus_list *bus, bool lacking,
                    rescan_taker *take, void *context);

/* Kills its process and clears the pointer, which may be NULL. */
void rescan_close(rescan **r);

/* Call it several times a second. */
void rescan_advance(rescan *r, instant now);

/* Appends the new devices to `known`, and replaces its missing ones. A known device stays, since
 * its worker tells when it fails. Returns whether anything has changed. */
bool rescan_merge(device_list *known, const device_list *found);
