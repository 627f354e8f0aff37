#include "agent/gpu/watchdog.h"

#include "common/memory.h"

#define LONGEST_BUILD (900 * SECOND) /* the builds of a rig's GPUs take turns */
#define LONGEST_TEST (120 * SECOND)
#define LONGEST_SILENCE (15 * SECOND)
#define LONGEST_EXIT (5 * SECOND)
#define LONGEST_KILL (10 * SECOND)

static duration limit_of(const watchdog *w) {
    switch (w->phase) {
    case WORKER_BUILDING:
        return LONGEST_BUILD;
    case WORKER_TESTING: /* One full-size graph can take any other GPU minutes. */
        return w->kind == DEVICE_DISCRETE ? LONGEST_TEST : LONGEST_BUILD;
    case WORKER_READY:
        return LONGEST_SILENCE;
    case WORKER_EXITING:
        return LONGEST_EXIT;
    case WORKER_KILLED:
        return LONGEST_KILL;
    default:
        return NEVER;
    }
}

void watchdog_enter(watchdog *w, worker_phase phase) {
    w->phase = phase;
    w->waited = 0;
}

bool watchdog_is_overdue(watchdog *w, instant now) {
    w->waited += MIN(now - w->checked_at, SECOND);
    w->checked_at = now;
    return w->waited >= limit_of(w);
}
