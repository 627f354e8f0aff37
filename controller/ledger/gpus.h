/* The GPUs that the farm knows, as SQL. Each call blocks, and belongs inside a transaction that the
 * caller checks with sql_end(). */
#pragma once

#include "controller/ledger/records.h"
#include "controller/ledger/sql.h"

/* For the caller to free. They are in the order of their rigs' ids. */
ledger_gpu *gpus_load(sql *db, size_t *count);

/* These become all of the rig's. One that is left out stops counting as offline. */
void gpus_store(sql *db, uint64_t rig, const ledger_gpu *gpus, size_t count);
