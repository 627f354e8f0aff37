/* Spaces out the starts that a rig makes by itself, so that its power supply sees no step. */
#pragma once

#include <stdbool.h>

#include "common/clock.h"

/* Starts zeroed. */
typedef struct {
    duration interval; /* may change at any time */
    instant passed_at;
    bool used;
} turnstile;

/* Whether one card may start now. If so, the next must wait for the interval. */
bool turnstile_pass(turnstile *t, instant now);
