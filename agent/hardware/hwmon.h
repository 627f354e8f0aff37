/* The sensor files of Linux's amdgpu driver. A read of a hung GPU's may never return. */
#pragma once

#include "agent/hardware/reading.h"

/* Adds what the GPU offers. Fails when that is nothing. */
bool hwmon_read(const char *id, reading *out, error *err);
