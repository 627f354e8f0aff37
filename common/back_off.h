/* The wait between the attempts at something that keeps failing. */
#pragma once

#include "common/clock.h"

/* Starts zeroed, which allows an attempt at once. Zero it again after a success. */
typedef struct {
    duration delay;
    instant retry_at;
} back_off;

/* Notes a failure. The delay is `first` and then doubles, up to `max`. Returns it. */
duration back_off_fail(back_off *b, duration first, duration max, instant now);
