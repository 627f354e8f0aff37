#include "kernels/cuckoo/launch.h"

static const double MICROSECONDS_A_LAUNCH = 12;
/* More for a kernel with long work-groups, whose last ones run on a half-empty device. */
static const double TAIL_MICROSECONDS = 40;
/* For each edge that a twin seeds, on top of its own work. */
static const double SEEDER_PICOSECONDS = 5.6;

static const struct {
    const char *name;
    double picoseconds; /* for each record */
    bool has_tail;
} kernels[KERNEL_COUNT] = {
    [CLEAR_SEEDS] = {"clear_seeds", 0, false},
    [BEGIN_GRAPH] = {"begin_graph", 0, false},
    [SEED_PAIRS] = {"seed_pairs", 7.8, false},
    [SEED_INDICES] = {"seed_indices", 7.8, false},
    [SEED_LIVING] = {"seed_living", 6.3, false},
    [SPLIT_EXACT] = {"split_exact", 5.1, true},
    [SPLIT_FOLDED] = {"split_folded", 6, false},
    [SPLIT_INDICES] = {"split_indices", 7.7, true},
    [SPLIT_LOSERS] = {"split_losers", 4.5, false},
    [TRIM_EXACT] = {"trim_exact", 4.7, true},
    [TRIM_FOLDED] = {"trim_folded", 7.5, false},
    [TRIM_TO_PAIRS] = {"trim_to_pairs", 7.4, true},
    [TRIM_TO_INDICES] = {"trim_to_indices", 7.2, true},
    [TRIM_TO_LOSERS] = {"trim_to_losers", 4.3, false},
    [BURY] = {"bury", 1.5, false},
    [CLEAR_SLOTS] = {"clear_slots", 2, false},
    [CHAIN_EDGES] = {"chain_edges", 60, false},
    [CLOSE_RINGS] = {"close_rings", 30, false},
    [WALK] = {"walk", 450, false},
    [RECOVER] = {"recover", 7, false},
    [SPLIT_EXACT_AND_SEED] = {.name = "split_exact_and_seed"},
    [SPLIT_FOLDED_AND_SEED] = {.name = "split_folded_and_seed"},
    [TRIM_EXACT_AND_SEED] = {.name = "trim_exact_and_seed"},
    [TRIM_FOLDED_AND_SEED] = {.name = "trim_folded_and_seed"},
};

/* The edges that a twin seeds for each microsecond of its own work: at least cost, and at most. */
static const struct {
    kernel_id kernel;
    double cheap, max;
} twins[KERNEL_COUNT] = {
    [SPLIT_EXACT] = {SPLIT_EXACT_AND_SEED, 105e3, 140e3},
    [SPLIT_FOLDED] = {SPLIT_FOLDED_AND_SEED, 0, 110e3},
    [TRIM_EXACT] = {TRIM_EXACT_AND_SEED, 32e3, 130e3},
    [TRIM_FOLDED] = {TRIM_FOLDED_AND_SEED, 0, 120e3},
};

const char *launch_kernel_name(kernel_id kernel) {
    return kernels[kernel].name;
}

double launch_cost(kernel_id kernel, double records) {
    return MICROSECONDS_A_LAUNCH + kernels[kernel].has_tail * TAIL_MICROSECONDS +
           kernels[kernel].picoseconds * records / 1e6;
}

seed_room launch_room_for_seeds(const launch *l) {
    const double work = l->cost - launch_cost(l->kernel, 0);
    return (seed_room){work * twins[l->kernel].cheap, work * twins[l->kernel].max};
}

launch launch_resolve(launch l, bool with_seeders) {
    if (!with_seeders || l.step.seeders == 0) {
        l.step.seeders = 0;
        return l;
    }
    l.kernel = twins[l.kernel].kernel;
    l.groups[0] += l.step.seeders;
    l.cost += SEEDER_PICOSECONDS * l.step.seeded_edges / 1e6;
    return l;
}
