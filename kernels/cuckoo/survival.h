/* How many edges each round of trimming leaves. Buckets are sized by this before any graph is seen,
 * so that the host never has to ask the device. */
#pragma once

#include "kernels/cuckoo/geometry.h"

/* The fraction of a random graph's edges that is left after that many rounds. */
double survival_fraction(double rounds);

/* Room for a bucket that takes `share` of the edges left after that many rounds: about one such
 * bucket in 10^11 overflows. */
uint32_t survival_room(const geometry *g, double rounds, double share);

/* Room for a bucket that takes `share` of the edges that the round drops. */
uint32_t survival_room_for_losers(const geometry *g, unsigned round, double share);

/* What a round on folded marks is worth, in exact rounds; a little less than it really is. */
double survival_folded_round(const geometry *g);
