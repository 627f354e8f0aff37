/* What one controller has asked of the rig's devices. */
#pragma once

#include "common/clock.h"
#include "kernels/opencl/device.h"
#include "proto/message.h"

/* A zero leaves the matter to the agent's own flags. */
typedef struct {
    bool disabled, quarantined;
    uint64_t memory_cap;
    duration launch_time;
    uint32_t max_temperature;
} directive;

/* Starts zeroed. */
typedef struct {
    directive devices[MOST_DEVICES]; /* in the order of the rig's list */
    duration start_interval;
} directives;

/* Replaces them with those of a Welcome or a Pulse. Any other message leaves them as they are. */
void directives_take(directives *d, const device_list *list, const Wire__Down *message);
