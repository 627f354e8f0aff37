/* Decides when a GPU is too hot to mine, and when it has cooled. */
#pragma once

#include "proto/message.h"

enum { THERMOSTAT_GAP = 10 }; /* degrees below its limit at which a GPU has cooled */

typedef enum {
    HEAT_FINE,
    HEAT_UNWATCHED, /* it has a limit and no reading, and was not hot */
    HEAT_HOT,       /* also when its reading has vanished since, unless it is asleep */
} heat_state;

/* The limit for a GPU that is given none, in degrees Celsius; 0 when its temperature is unknown. */
uint32_t thermostat_default_limit(const Wire__Sensors *sensors);

/* The limits are in degrees Celsius, or 0 for none: `passed` is the one that has made the GPU hot,
 * and a higher `limit` judges it anew. `sensors` may be NULL. For HEAT_HOT, `why` gets the reason.
 */
heat_state thermostat_judge(uint32_t passed, uint32_t limit, const Wire__Sensors *sensors,
                            error *why);
