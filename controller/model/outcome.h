/* What became of a solution. The ledger stores the names, so they never change. */
#pragma once

#include <stdbool.h>

typedef enum {
    OUTCOME_ACCEPTED,
    OUTCOME_REJECTED,
    OUTCOME_STALE,
    OUTCOME_UNANSWERED,
    OUTCOME_PENDING,
    OUTCOME_LOCAL,
    OUTCOME_DUPLICATE,
    OUTCOME_INVALID,
} outcome;

enum { OUTCOME_COUNT = OUTCOME_INVALID + 1 };

const char *outcome_name(outcome which);
bool outcome_parse(const char *name, outcome *which);
