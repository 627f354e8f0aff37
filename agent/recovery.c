#include "agent/recovery.h"

#include "common/memory.h"

#define FIRST_PAUSE SECOND
#define LONGEST_PAUSE (300 * SECOND)
#define GOOD_RUN_MS 60000

void recovery_fail(recovery *r, uint64_t mined_ms, instant now) {
    r->failures = mined_ms - r->mined_ms >= GOOD_RUN_MS ? 1 : r->failures + 1;
    r->mined_ms = mined_ms;
    r->pause = r->failures == 1 ? FIRST_PAUSE : MIN(2 * r->pause, LONGEST_PAUSE);
    r->restart_at = now + r->pause;
    r->set_aside = r->most_failures > 0 && r->failures >= r->most_failures;
}

void recovery_wait(recovery *r, instant now) {
    r->restart_at = now + FIRST_PAUSE;
}

bool recovery_is_due(const recovery *r, instant now) {
    return !r->set_aside && now >= r->restart_at;
}

void recovery_forgive(recovery *r) {
    *r = (recovery){.most_failures = r->most_failures};
}
