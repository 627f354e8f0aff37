/* The sensor files of Linux's amdgpu driver. A read of a hung card's may never return. */
#pragma once

#include "agent/sensors/reading.h"

/* Adds what the card offers. Fails when that is nothing. */
bool hwmon_read(const char *pci_address, reading *out, error *err);
