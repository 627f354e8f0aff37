/* A GPU's clocks, fans and power limit. What is asked of it is the configuration's `devices`, with
 * the tuner's values over those, and the power limit held under a cap's. A change reaches the rig
 * with the answer to its next heartbeat. */
#pragma once

#include <jansson.h>

#include "controller/model/gpu.h"

/* Only a GPU that has something to keep here has one. */
typedef struct gpu_hardware {
    bool is_tuning;
    const algorithm *tuned_for;
    hw_values tuned;
    uint32_t self_tests; /* as in hw_order; the tuner's */
    int32_t capped_w;    /* 0 for no cap */

    bool reported;
    hw_report report;
    const char *reason; /* the agent's; shared.h's, or NULL */

    /* The clocks under which its solutions were last wrong. */
    hw_order blamed;
    instant excused_until;
} gpu_hardware;

/* Makes it if need be. */
gpu_hardware *hardware_of(gpu *g);

hw_order hardware_order(const gpu *g);

/* The tuner's part of that. */
hw_values hardware_tuned(const gpu *g);

/* `report` is NULL when the agent has sent none. */
void hardware_take_report(gpu *g, const hw_report *report, const char *reason);

/* Its rig's last report, or NULL. */
const hw_report *hardware_report(const gpu *g);

/* Why it is not at the settings that are asked; empty if it is. */
const char *hardware_reason(const gpu *g);

bool hardware_is_tuning(const gpu *g);

/* Whether it mines without a setting that is asked. */
bool hardware_is_unapplied(const gpu *g);

/* How far it has stepped back from the clocks that are asked. */
unsigned hardware_steps_back(const gpu *g);

typedef enum { CLOCKS_BLAMELESS, CLOCKS_STEP_BACK, CLOCKS_JUST_STEPPED } clocks_blame;

/* If its clocks are raised, it is to step back, and the wrong solution does not count towards a
 * quarantine. That ends with the last step, whatever the rig says. */
clocks_blame hardware_take_wrong_result(gpu *g, instant now);

typedef struct {
    int32_t min, max; /* within the driver's range and the rig's limits */
    int32_t stock;
    int32_t uncapped; /* what is asked apart from a cap, or else stock */
    int32_t present;  /* as read back, or else stock */
} power_limits;

/* In watts. Fails where the power limit cannot be set. */
bool hardware_power_limits(const gpu *g, power_limits *out);

/* Holds the power limit at or under that, as far as its range allows. 0 lifts the cap. */
void hardware_cap_power(gpu *g, int32_t watts);

/* Whether a cap has lowered it. */
bool hardware_is_capped(const gpu *g);

/* An object with a member for each value, under its name in the configuration; and back. */
json_t *hardware_values_json(const hw_values *v);
hw_values hardware_values_of_json(const json_t *object);
