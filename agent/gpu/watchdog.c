#include "agent/gpu/watchdog.h"

#include "common/memory.h"

#define MAX_BUILD (900 * SECOND) /* the builds of a rig's GPUs take turns */
#define MAX_TEST (120 * SECOND)
#define MAX_SILENCE (15 * SECOND)
#define MAX_EXIT (5 * SECOND)
#define MAX_KILL (10 * SECOND)

static duration limit_of(const watchdog *w) {
    switch (w->phase) {
    case WORKER_BUILDING:
        return MAX_BUILD;
    case WORKER_TESTING: /* One full-size graph can take any other GPU minutes. */
        return w->kind == DEVICE_DISCRETE ? MAX_TEST : MAX_BUILD;
    case WORKER_READY:
        return MAX_SILENCE;
    case WORKER_EXITING:
        return MAX_EXIT;
    case WORKER_KILLED:
        return MAX_KILL;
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
