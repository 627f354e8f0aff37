#include "agent/stall.h"

#include <inttypes.h>

#include "common/memory.h"

#define LEAST_LIMIT (15 * SECOND)

enum { TESTS_ALLOWED = 4 };

/* A CPU's driver compiles at a launch, and competes with all else that the machine runs. */
stall stall_begin(device_kind kind, duration self_test, instant now) {
    duration allowance = kind == DEVICE_CPU ? TESTS_ALLOWED * self_test : 0;
    return (stall){.limit = LEAST_LIMIT + allowance, .checked_at = now};
}

bool stall_check(stall *s, const solver_progress *progress, instant now, error *err) {
    bool moved = progress->slices != s->slices;
    /* While this process was stopped, it gave the device nothing to do. */
    s->waited = moved || progress->idle ? 0 : s->waited + MIN(now - s->checked_at, SECOND);
    s->checked_at = now;
    s->slices = progress->slices;
    return s->waited < s->limit ||
           FAIL(err, "the device has finished nothing for %" PRId64 " s; see dmesg and its clocks",
                s->waited / SECOND);
}
