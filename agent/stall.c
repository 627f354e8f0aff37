#include "agent/stall.h"

#include <inttypes.h>

#include "common/memory.h"

#define LEAST_LIMIT (15 * SECOND)

enum { BATCHES_ALLOWED = 4 };

stall stall_begin(duration self_test, instant now) {
    return (stall){.limit = LEAST_LIMIT + BATCHES_ALLOWED * self_test, .checked_at = now};
}

bool stall_check(stall *s, const solver_progress *progress, instant now, error *err) {
    bool moved = progress->finished != s->finished || progress->dead_work != s->dead_work;
    /* While this process was stopped, it gave the device nothing to do. */
    s->waited = moved || progress->idle ? 0 : s->waited + MIN(now - s->checked_at, SECOND);
    s->checked_at = now;
    s->finished = progress->finished;
    s->dead_work = progress->dead_work;
    return s->waited < s->limit ||
           FAIL(err, "the device has finished nothing for %" PRId64 " s; see dmesg and its clocks",
                s->waited / SECOND);
}
