#include "agent/hardware/thermostat.h"

#include <inttypes.h>

#include "agent/hardware/reading.h"
#include "common/memory.h"

/* The margin leaves time to end the batch in flight. Some AMD GPUs give a threshold of 118 °C for
 * their edge, which their hot spot would never let it reach. */
enum { MARGIN = 5, MAX_DEFAULT_LIMIT = 95, LIMIT_WITHOUT_THRESHOLD = 85 };

uint32_t thermostat_default_limit(const Wire__Sensors *sensors) {
    if (!reading_is_known(sensors, READING(TEMPERATURE)))
        return 0;
    if (sensors->slowdown_celsius <= MARGIN)
        return LIMIT_WITHOUT_THRESHOLD;
    return MIN(sensors->slowdown_celsius - MARGIN, MAX_DEFAULT_LIMIT);
}

heat_state thermostat_judge(uint32_t passed, uint32_t limit, const Wire__Sensors *sensors,
                            error *why) {
    /* A GPU that sleeps is powered down, and only work would wake it to be read again. */
    if (limit == 0 || (sensors && sensors->asleep))
        return HEAT_FINE;
    if (!sensors || !reading_is_known(sensors, READING(TEMPERATURE))) {
        if (limit > passed)
            return HEAT_UNWATCHED;
        error_set(why,
                  "it passed its limit of %" PRIu32 " °C, and its temperature can no longer be "
                  "read; it rests until it can, or the limit is raised",
                  passed);
        return HEAT_HOT;
    }
    int64_t cooled = (int64_t)limit - THERMOSTAT_GAP;
    if (sensors->temperature_millicelsius <= 1000 * (limit <= passed ? cooled : limit))
        return HEAT_FINE;
    error_set(why, "it passed its limit of %" PRIu32 " °C, and rests until it is at %" PRId64 " °C",
              limit, cooled);
    return HEAT_HOT;
}
