#include "agent/thermostat.h"

#include <inttypes.h>

#include "agent/sensors/reading.h"

heat thermostat_judge(uint32_t passed, uint32_t limit, const Wire__Sensors *sensors, error *why) {
    if (limit == 0)
        return HEAT_FINE;
    if (!reading_is_known(sensors, READING(TEMPERATURE))) {
        if (passed == 0)
            return HEAT_UNWATCHED;
        error_set(why,
                  "it passed its limit of %" PRIu32 " °C, and its temperature can no longer be "
                  "read; it rests until it can, or the limit is removed",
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
