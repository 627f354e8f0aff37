/* The parts of a GPU's time, from being offline to accepted work, and how solutions divide the time
 * that it mined. It touches no file. */
#pragma once

#include "controller/ledger/interval.h"
#include "controller/model/outcome.h"

/* Those before PART_UNPROVED are measured, and equal their time_use. */
typedef enum {
    PART_UNPROVED = SPENT_MINING,
    PART_INVALID,
    PART_STALE,
    PART_REJECTED,
    PART_UNANSWERED,
    PART_UNJUDGED,
    PART_ACCEPTED,
    PART_OFFLINE,
    PART_UNKNOWN, /* it lies in a gap */
} loss_part;

enum { PART_COUNT = PART_UNKNOWN + 1 };

/* One GPU's solutions for one pool. */
typedef struct {
    double credit[OUTCOME_COUNT], count[OUTCOME_COUNT];
} solution_sums;

/* Some GPUs' mining of one algorithm. Starts zeroed. */
typedef struct {
    int64_t mining_ms;
    double claimed;
    double proved[PART_COUNT]; /* work */
    double valid_solutions, invalid_solutions;
} mining_sums;

void mining_sums_add(mining_sums *sums, const solution_sums *solutions);

/* Adds exactly `mining_ms` to the parts. */
void mining_sums_divide(const mining_sums *sums, int64_t ms[PART_COUNT]);
