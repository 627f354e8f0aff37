/* --from and --to. */
#pragma once

#include "controller/ledger/query.h"

#define FROM_HELP "start here: 2026-01-31 or 2026-01-31T09:30, in UTC unless a zone follows"
#define TO_HELP "end just before this time"

/* Either text may be NULL, for no limit. */
bool period_parse(const char *from, const char *to, period *when, error *err);
