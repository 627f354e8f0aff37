/* The proved rates that the ledger leads one to expect of each GPU while it mines. */
#pragma once

#include "controller/ledger/records.h"

/* With fewer solutions behind it, luck would move a rate by more than 3 %. */
enum { BASELINE_MIN_SOLUTIONS = 1000, BASELINE_MIN_OTHERS = 2, BASELINE_DAYS = 7 };

/* A rate is 0 where there is too little to go by. */
typedef struct {
    uint64_t rig; /* a rig_record's id */
    char device[LEDGER_DEVICE_SIZE];
    const algorithm *algorithm;
    double last_week; /* its own, in the UTC days before today */
    double model;     /* of the other GPUs of its model and memory, in those days and today */
} baseline_entry;

/* An entry for each known GPU and each algorithm that it mined then. Free `entries` also after a
 * failure. */
bool baseline_query(const char *state_dir, unix_time now, baseline_entry **entries, size_t *count,
                    error *err);
