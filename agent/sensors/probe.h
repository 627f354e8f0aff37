/* One card's sensors, whoever made it. Only a process that may hang calls probe_read(). */
#pragma once

#include "agent/sensors/nvml.h"
#include "kernels/opencl/device.h"

/* Starts zeroed, but for the two texts, which must outlast it. */
typedef struct {
    const char *pci_address, *vendor;
    nvml *library;
} probe;

/* Whether the device is of a kind that has sensors. Calls no driver. */
bool probe_suits(const device *dev, error *err);

bool probe_read(probe *p, reading *out, error *err);
void probe_close(probe *p);

typedef struct {
    Wire__Sensors sensors;
    error lack; /* why none is known */
} probe_result;

/* Reads each device once, in a process of its own, and waits a few seconds at most. The caller
 * must not have started a thread, and frees the list. */
probe_result *probe_survey(const device_list *list);
