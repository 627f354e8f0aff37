/* NVIDIA's management library, loaded at run time. Any of these calls may never return. */
#pragma once

#include "agent/hardware/reading.h"

typedef struct nvml nvml;

nvml *nvml_open(const char *id, error *err);

/* Adds what the GPU offers. Fails when that is nothing. */
bool nvml_read(const nvml *n, reading *out, error *err);

/* Clears the pointer, which may be NULL. The library stays loaded until the process ends. */
void nvml_close(nvml **n);
