/* Pools that are too easy for the farm, so that targets are hardened and pay is lost. It measures
 * the loss from verified solutions, asks such a pool for a higher difficulty, and then marks it for
 * GPUs to avoid. Each pool's `overload` holds the result. */
#pragma once

#include "controller/upstream/pools.h"
#include "controller/work/lease_record.h"

/* For a solution of that lease which earned credit. */
void overload_note_solution(pool_set *pools, const lease_record *source);

/* Call it every second or so. */
void overload_review(pool_set *pools, instant now);

/* Says how much the pool loses, and what to do; NULL if nothing. */
const char *overload_describe(const pool *p, error *text);
