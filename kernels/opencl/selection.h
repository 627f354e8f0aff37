/* The value of --devices: gpu, cpu, all, or ids separated by commas. */
#pragma once

#include "kernels/opencl/device.h"

typedef struct {
    unsigned kinds; /* a bit for each device_kind */
    char ids[MAX_DEVICES][PCI_TEXT_SIZE];
    size_t id_count;
} device_selection;

bool selection_parse(const char *text, device_selection *out, error *err);

bool selection_names(const device_selection *chosen, const char *id);
bool selection_has_kind(const device_selection *chosen, device_kind kind);
bool selection_takes(const device_selection *chosen, const device *dev);

/* Whether it could take any GPU. */
bool selection_has_gpus(const device_selection *chosen);
