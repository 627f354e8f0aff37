/* Where the GPUs' time went, from the ledger. */
#pragma once

#include "controller/ledger/loss_parts.h"
#include "controller/ledger/query.h"

/* `pool` and `algorithm` of the group are NULL. */
typedef void loss_visitor(void *context, const account *group, const int64_t ms[PART_COUNT]);

typedef enum { LOSSES_DONE, LOSSES_UNKNOWN_NAME, LOSSES_FAILED } losses_result;

/* Visits each group that had a GPU in the period, which is widened to whole quarter hours, in the
 * order of their names. GROUP_POOL is ignored. `rig` is NULL for all. */
losses_result losses_query(const char *state_dir, const selection *which, const char *rig,
                           unsigned grouping, loss_visitor *visit, void *context, error *err);

/* From the first GPU's arrival to the end of the last round; empty when there was none. */
period losses_counted(sql *db);
