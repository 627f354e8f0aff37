/* One owner's period, as docs/accounting.md describes its JSON. */
#pragma once

#include <jansson.h>

#include "controller/ledger/query.h"

typedef struct {
    int part; /* a loss_part */
    const char *name, *name_ms;
} downtime_cause;

enum { DOWNTIME_CAUSE_COUNT = 6 };
extern const downtime_cause downtime_causes[DOWNTIME_CAUSE_COUNT];

/* For the caller to json_decref(); or NULL. */
json_t *statement_query(const char *state_dir, const selection *which, error *err);
