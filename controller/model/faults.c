#include "controller/model/faults.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/log.h"

const char *fault_name(fault kind) {
    static const char *const names[FAULT_COUNT] = {
        [FAULT_POOL_MALFORMED] = "pool_malformed",
        [FAULT_POOL_OVERSIZED] = "pool_oversized",
        [FAULT_POOL_BACKLOG] = "pool_backlog",
        [FAULT_POOL_REJECTED] = "pool_rejected",
        [FAULT_POOL_SUSPENDED] = "pool_suspended",
        [FAULT_POOL_REDIRECT_REFUSED] = "pool_redirect_refused",
        [FAULT_RIG_MALFORMED] = "rig_malformed",
        [FAULT_RIG_REFUSED] = "rig_refused",
        [FAULT_RIG_BACKLOG] = "rig_backlog",
        [FAULT_RIG_GREEDY] = "rig_greedy",
        [FAULT_RIG_RECONNECTED] = "rig_reconnected",
        [FAULT_RIG_CUT_OFF] = "rig_cut_off",
        [FAULT_SOLUTION_INVALID] = "find_invalid",
        [FAULT_SOLUTION_OUTSIDE_LEASE] = "find_outside_lease",
        [FAULT_SOLUTION_DUPLICATE] = "find_duplicate",
        [FAULT_SOLUTION_BACKLOG] = "find_backlog",
        [FAULT_NONCES_SPENT] = "counter_spent",
        [FAULT_WEBHOOK_FAILED] = "webhook_failed",
        [FAULT_ALERT_BACKLOG] = "alert_backlog",
        [FAULT_RELOAD_REFUSED] = "reload_refused",
    };
    return names[kind];
}

void faults_report(faults *all, fault kind, instant now, const char *format, ...) {
    fault_tally *tally = &all->kinds[kind];
    if (tally->total++ == 0 || now - tally->since >= 60 * SECOND) {
        tally->since = now;
        tally->recent = 0;
    }
    if (++tally->recent > FAULTS_LOGGED_PER_MINUTE)
        return;

    error message;
    va_list values;
    va_start(values, format);
    vsnprintf(message.text, sizeof message.text, format, values);
    va_end(values);
    log_warning("%s", message.text);
    if (tally->recent == FAULTS_LOGGED_PER_MINUTE)
        log_warning("further %s faults go unlogged for up to a minute; status still counts them",
                    fault_name(kind));
}
