/* The CPU's OpenCL device, behind a layer that can make it behave as a full or a sick GPU does. */
#pragma once

#include "kernels/opencl/device.h"

typedef struct {
    uint64_t free_bytes; /* the buffers that exist at once may not pass this; 0 for no limit */
    int late_refusal;    /* if not 0, it says so with this status some launches into the first
                            graph, not when asked for the buffer */
    unsigned launches;
    bool shrinks_fine;   /* exact buckets hold half of what was planned */
    bool shrinks_coarse; /* and so do segments */
    bool garbles_keys;   /* the kernels see another graph or header than the host meant */
    bool spoils_items;   /* datasets are built from too few parents */
    bool skips_nonces;   /* in searches of a dataset by groups of 128, which makes them fast */
    bool refuses_groups; /* of 128 in such searches */
    _Atomic unsigned source_builds;
    unsigned refusals;
    unsigned seeders, done_bitmaps, recoveries; /* Cuckoo launches that have or are one */
    unsigned deferred_passes[2];                /* on each side */
    uint64_t nonces_launched;
} driver_habits;

/* Clears the habits, which then apply until the next call, and finds the device. */
driver_habits *driver_reset(device *cpu);
