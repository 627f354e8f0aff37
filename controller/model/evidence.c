#include "controller/model/evidence.h"

#include <math.h>

#include "common/memory.h"

/* An honest score starts a climb this high less than once in e^LIMIT tries. A healthy GPU gets
 * there about once in 10^9 solutions, and a slow one after about 350. */
#define LIMIT 18.0

#define LOSS 0.3
#define KEPT_BACK 0.5

/* Faster solutions would bring a false alarm closer, and a short delay would look like a loss. So
 * would the minute for which a rig that has left for another controller still has leases. */
#define MIN_SECONDS_PER_SOLUTION 2.0

void evidence_add(evidence *e, double log_ratio) {
    e->score = MIN(MAX(e->score + log_ratio, 0), LIMIT);
    e->suspected = e->score == LIMIT || (e->suspected && e->score > 0);
}

double evidence_unit(double work_per_solution, double claimed_rate) {
    return MAX(work_per_solution, claimed_rate * MIN_SECONDS_PER_SOLUTION);
}

void evidence_add_claim(evidence *slow, double expected) {
    evidence_add(slow, LOSS * expected);
}

void evidence_add_proof(evidence *slow, double found) {
    evidence_add(slow, log(1 - LOSS) * found);
}

void evidence_add_score(evidence *withholding, double chance, bool met) {
    evidence_add(withholding, (met ? log(1 - KEPT_BACK) : 0) - log1p(-KEPT_BACK * MIN(chance, 1)));
}
