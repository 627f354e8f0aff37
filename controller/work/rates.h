/* What a GPU claims against what its solutions prove. */
#pragma once

#include "controller/model/rig.h"
#include "controller/work/dispatch.h"

/* The most that a solution of its recent leases proves; 0 when it has none. */
double rates_work_per_solution(const gpu_work *w);

/* For the work that a report says it has finished. */
void rates_take_claim(const rig *r, gpu *g, uint64_t work);

/* For a verified solution of that lease, which earned `work`. */
void rates_take_proof(rig *r, gpu *g, const lease_record *source, double work, const u256 *score,
                      instant now);
