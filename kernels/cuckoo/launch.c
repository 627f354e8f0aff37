#include "kernels/cuckoo/launch.h"

static const double MICROSECONDS_A_LAUNCH = 12;

static const struct {
    const char *name;
    double picoseconds; /* for each record */
} kernels[KERNEL_COUNT] = {
    [BEGIN_GRAPH] = {"begin_graph", 2},
    [SEED_PAIRS] = {"seed_pairs", 7.9},
    [SEED_INDICES] = {"seed_indices", 7.8},
    [SEED_LIVING] = {"seed_living", 8.6},
    [SPLIT_EXACT] = {"split_exact", 5.2},
    [SPLIT_FOLDED] = {"split_folded", 6},
    [SPLIT_INDICES] = {"split_indices", 8.6},
    [SPLIT_LOSERS] = {"split_losers", 4.5},
    [TRIM_EXACT] = {"trim_exact", 4.7},
    [TRIM_FOLDED] = {"trim_folded", 7.5},
    [TRIM_TO_PAIRS] = {"trim_to_pairs", 7.8},
    [TRIM_TO_INDICES] = {"trim_to_indices", 7.6},
    [TRIM_TO_LOSERS] = {"trim_to_losers", 4.3},
    [BURY] = {"bury", 1.5},
    [CLEAR_SLOTS] = {"clear_slots", 2},
    [CHAIN_EDGES] = {"chain_edges", 60},
    [CLOSE_RINGS] = {"close_rings", 30},
    [WALK] = {"walk", 450},
    [RECOVER] = {"recover", 0.2}, /* it has work in one graph of 42 */
};

const char *launch_kernel_name(kernel_id kernel) {
    return kernels[kernel].name;
}

double launch_cost(kernel_id kernel, double records) {
    return MICROSECONDS_A_LAUNCH + kernels[kernel].picoseconds * records / 1e6;
}
