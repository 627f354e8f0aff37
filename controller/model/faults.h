/* Bad input and passed bounds. Each one is counted for `status`; the log gets only the first few of
 * a kind each minute, so that no peer can fill the disk. */
#pragma once

#include "common/clock.h"
#include "common/error.h"

typedef enum {
    FAULT_POOL_MALFORMED,
    FAULT_POOL_OVERSIZED,
    FAULT_POOL_BACKLOG,
    FAULT_POOL_REJECTED,
    FAULT_POOL_SUSPENDED,
    FAULT_POOL_REDIRECT_REFUSED,
    FAULT_RIG_MALFORMED,
    FAULT_RIG_REFUSED,
    FAULT_RIG_BACKLOG,
    FAULT_RIG_GREEDY,
    FAULT_RIG_RECONNECTED,
    FAULT_RIG_CUT_OFF,
    FAULT_SOLUTION_INVALID,
    FAULT_SOLUTION_OUTSIDE_LEASE,
    FAULT_SOLUTION_DUPLICATE,
    FAULT_SOLUTION_BACKLOG,
    FAULT_NONCES_SPENT,
    FAULT_WEBHOOK_FAILED,
    FAULT_ALERT_BACKLOG,
    FAULT_RELOAD_REFUSED,
} fault;

enum { FAULT_COUNT = FAULT_RELOAD_REFUSED + 1, FAULTS_LOGGED_PER_MINUTE = 10 };

typedef struct {
    uint64_t total;
    uint64_t recent; /* since `since` */
    instant since;
} fault_tally;

/* Starts zeroed. */
typedef struct {
    fault_tally kinds[FAULT_COUNT];
} faults;

/* Its key in the status document, which never changes. */
const char *fault_name(fault kind);

void faults_report(faults *all, fault kind, instant now, const char *format, ...) PRINTF_LIKE(4, 5);
