/* What the GPUs owe of their owners' fees. These block, and belong inside a transaction that the
 * caller checks with sql_end(). */
#pragma once

#include "controller/ledger/records.h"
#include "controller/ledger/sql.h"

typedef struct {
    uint64_t rig;                    /* a rig_record's id */
    char device[LEDGER_DEVICE_SIZE]; /* empty for one that is forgotten */
    const algorithm *algorithm;      /* NULL in an entry that only names its rig */
    double owed, due;                /* as in a fee_debt */
} ledger_debt;

/* For the caller to free. */
ledger_debt *debts_load(sql *db, size_t *count);

/* A rig's entries follow each other, and become all of its debts. */
void debts_store(sql *db, const ledger_debt *debts, size_t count);
