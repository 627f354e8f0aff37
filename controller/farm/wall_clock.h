/* Follows the calendar's jumps. Between two of them it runs with the monotonic clock, so a setting
 * of it is one number. */
#pragma once

#include <stdbool.h>

#include "common/clock.h"

typedef struct {
    int64_t offset_ms; /* the calendar less the monotonic clock */
    instant since;
} clock_setting;

clock_setting wall_clock_read(void);

/* If the calendar has jumped, logs that and changes `setting`. */
void wall_clock_follow(clock_setting *setting);

unix_time wall_clock_date(clock_setting setting, instant when);
