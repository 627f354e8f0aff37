/* One owner's period, as docs/accounting.md describes its JSON. */
#pragma once

#include <jansson.h>

#include "controller/reports/loss_report.h"

/* For the caller to json_decref(); or NULL. */
json_t *statement_query(const char *state_dir, const selection *which, error *err);
