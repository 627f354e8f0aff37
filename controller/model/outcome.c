#include "controller/model/outcome.h"

#include <string.h>

static const char *const names[OUTCOME_COUNT] = {
    [OUTCOME_ACCEPTED] = "accepted",     [OUTCOME_REJECTED] = "rejected", [OUTCOME_STALE] = "stale",
    [OUTCOME_UNANSWERED] = "unanswered", [OUTCOME_PENDING] = "pending",   [OUTCOME_LOCAL] = "local",
    [OUTCOME_DUPLICATE] = "duplicate",   [OUTCOME_INVALID] = "invalid",
};

const char *outcome_name(outcome which) {
    return names[which];
}

bool outcome_parse(const char *name, outcome *which) {
    for (int i = 0; i < OUTCOME_COUNT; i++) {
        if (strcmp(name, names[i]) == 0) {
            *which = (outcome)i;
            return true;
        }
    }
    return false;
}
