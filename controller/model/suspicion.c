#include "controller/model/suspicion.h"

#include <math.h>

#include "common/memory.h"

#define LOSS 0.3

/* A healthy card reaches this about once in 10^9 finds, and a slow one after about 350. */
#define LIMIT 18.0

/* Faster finds would bring that false alarm closer, and a short delay of theirs would look like a
 * loss. So would the minute for which a rig that has left for another controller still has leases.
 */
#define LEAST_SECONDS_PER_FIND 2.0

double suspicion_unit(double work_per_find, double claimed_rate) {
    return MAX(work_per_find, claimed_rate * LEAST_SECONDS_PER_FIND);
}

void suspicion_claim(suspicion *s, double expected) {
    s->score = MIN(s->score + LOSS * expected, LIMIT);
    s->slow |= s->score >= LIMIT;
}

void suspicion_prove(suspicion *s, double found) {
    s->score = MAX(s->score + log(1 - LOSS) * found, 0);
    s->slow &= s->score > 0;
}
