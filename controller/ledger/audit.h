/* Recomputes what the ledger states from what it holds, as of one moment. */
#pragma once

#include "controller/ledger/query.h"

typedef struct {
    uint64_t shares, proofs, totals, gaps, faults;
} audit_counts;

/* The text names a gap, or the row and what is wrong with it, and may hold any bytes. */
typedef void audit_visitor(void *context, const char *finding);

/* Checks the UTC days that the period touches. Returns false only if it could not finish. */
bool audit_ledger(const char *state_dir, period when, audit_visitor *visit, void *context,
                  audit_counts *counts, error *err);
