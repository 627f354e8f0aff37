#include "kernels/cuckoo/survival.h"

#include <math.h>

static const double DEVIATIONS = 7;

/* An edge outlives round r if it leads on for r steps at one end and r - 1 at the other. A node
 * has a Poisson(1) number of other edges, which gives the chance of r steps from that of r - 1. */
static double after_whole_rounds(unsigned rounds) {
    double further = 1;
    double nearer = 1;
    for (unsigned i = 0; i < rounds; i++) {
        nearer = further;
        further = 1 - exp(-nearer);
    }
    return further * nearer;
}

double survival_fraction(double rounds) {
    unsigned whole = (unsigned)rounds;
    double part = rounds - whole;
    return after_whole_rounds(whole) * (1 - part) + after_whole_rounds(whole + 1) * part;
}

/* A count varies in two ways. Between buckets it is Poisson, with about twice the variance once
 * the edges that are left come in twos at a node. Between graphs it varies more with each round,
 * as whole paths live or die together; that term is a bound on what simulations give. The constant
 * covers the skew of small counts. */
static uint32_t room(const geometry *g, double rounds, double mean) {
    double between_buckets = (rounds < 1 ? 1 : 2.2) * mean;
    double between_graphs = 0.85 * pow(rounds + 0.2, 1.5) * mean / sqrt((double)g->edges);
    double deviation = sqrt(between_buckets + between_graphs * between_graphs);
    return (uint32_t)(mean + DEVIATIONS * deviation) + 32;
}

uint32_t survival_room(const geometry *g, double rounds, double share) {
    return room(g, rounds, (double)g->edges * survival_fraction(rounds) * share);
}

uint32_t survival_room_for_losers(const geometry *g, unsigned round, double share) {
    double lost = after_whole_rounds(round - 1) - after_whole_rounds(round);
    return room(g, round, (double)g->edges * lost * share);
}

/* A full tile sets one mark in 64, or for Cuckaroo one pair in 32. That often a doomed edge is
 * spared, which holds up its path for two rounds. */
double survival_folded_round(const geometry *g) {
    return 1 / (1 + 2.5 / (g->kind == CUCKAROO ? 32 : 64));
}
