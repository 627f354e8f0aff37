#include "controller/farm/wall_clock.h"

#include <stdlib.h>

#include "common/log.h"

enum { MIN_JUMP_MS = 500 };

/* A reading that took longer was interrupted, and would look like a jump. */
#define MAX_READING (10 * MILLISECOND)

clock_setting wall_clock_read(void) {
    for (;;) {
        instant before = clock_now();
        unix_time date = clock_unix_time();
        if (clock_now() - before <= MAX_READING)
            return (clock_setting){date - before / MILLISECOND, before};
    }
}

void wall_clock_follow(clock_setting *setting) {
    clock_setting now = wall_clock_read();
    int64_t jump = now.offset_ms - setting->offset_ms;
    if (llabs(jump) < MIN_JUMP_MS)
        return;
    char texts[2][TIME_TEXT_SIZE];
    log_warning("the clock has jumped %.1f s %s, from %s to %s; the ledger dates new rows by it",
                (double)llabs(jump) / 1000, jump > 0 ? "ahead" : "back",
                clock_format(wall_clock_date(*setting, now.since), texts[0]),
                clock_format(wall_clock_date(now, now.since), texts[1]));
    *setting = now;
}

unix_time wall_clock_date(clock_setting setting, instant when) {
    return when / MILLISECOND + setting.offset_ms;
}
