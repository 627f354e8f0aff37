/* Makes GPUs start and pause in turn, so that no power supply or feeder sees a step. It reads no
 * clock. */
#pragma once

#include "controller/model/rig.h"
#include "controller/work/dispatch.h"

/* Those that wait for a turn should ask this often. */
#define RAMP_TICK (100 * MILLISECOND)

/* Starts zeroed. */
typedef struct {
    duration farm_interval, rig_interval;
    instant next_turn;
} ramp;

/* Unless the farm's pace is configured, it follows from its number of GPUs. */
void ramp_configure(ramp *pace, const config *cfg, size_t gpu_count);

bool ramp_has_turn(const ramp *pace, const rig *r, instant now);
void ramp_take_turn(ramp *pace, rig *r, instant now);

/* A GPU that had work this lately has not yet cooled its supply, and may go on without a turn. */
#define RAMP_WARM_TIME (2 * SECOND)

/* Call it before each dispatch() of the GPU: it bars one that must not get a lease now. Returns
 * whether a lease would be a start, for which the caller then takes the turn. */
bool ramp_admit(const ramp *pace, rig *r, gpu *g, instant now);

/* Pauses or resumes those of the rig's GPUs whose turn has come. Returns whether there was one. */
bool ramp_follow_pauses(ramp *pace, rig *r, instant now);
