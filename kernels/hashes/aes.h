/* The host's part of aes.cl. */
#pragma once

#include "kernels/opencl/device.h"

/* A copy of the AES table takes 1 KiB, and there are 32 banks at most. */
static inline const char *aes_definitions(const device *dev) {
    if (dev->kind == DEVICE_CPU)
        return "-DCOPIES=1";
    return dev->local_memory > 33 * 1024 ? "-DCOPIES=32" : "-DCOPIES=8";
}
