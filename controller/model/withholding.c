#include "controller/model/withholding.h"

#include <math.h>

#include "common/memory.h"

#define KEPT_BACK 0.5

/* An honest rig's score starts a climb this high less than once in e^LIMIT tries. */
#define LIMIT 18.0

void withholding_note(withholding *w, double chance, bool met) {
    double evidence = (met ? log(1 - KEPT_BACK) : 0) - log1p(-KEPT_BACK * MIN(chance, 1));
    w->score = MIN(MAX(w->score + evidence, 0), LIMIT);
    w->suspected = w->score == LIMIT || (w->suspected && w->score > 0);
}
