/* What the configuration's `devices` sets for one GPU. A zero leaves the matter to the agent. */
#pragma once

#include <stdbool.h>

#include "common/clock.h"

typedef struct {
    bool disabled;
    uint64_t memory_bytes;
    duration launch;
    uint64_t max_temperature; /* in degrees Celsius */
} gpu_settings;
