#include "kernels/cuckoo/rounds.h"

#include <math.h>

#include "common/memory.h"
#include "kernels/cuckoo/survival.h"

enum { INDEX_SIZE = 4, PAIR_SIZE = 8, LINK_SIZE = 16, SLOTS_PER_SURVIVOR = 2 };

/* Exact buckets are the faster, until they shrink to this much of a tile. */
static const double FOLD_BELOW = 0.6;

static uint32_t exact_room(const geometry *g, double rounds) {
    return survival_room(g, rounds, 1.0 / g->coarse / g->fine);
}

static uint32_t exact_capacity(const geometry *g, uint32_t room) {
    uint32_t unit = MAX(g->tile / g->fine, 32); /* whole bins (bins.cl), and whole cache lines */
    return (uint32_t)howmany(room, unit) * unit;
}

/* The first array of exact buckets, in units. The second is half as large. */
static uint32_t exact_units(const geometry *g, uint32_t columns, uint32_t capacity) {
    uint64_t bytes = (uint64_t)columns * g->fine * capacity * INDEX_SIZE;
    return (uint32_t)howmany(bytes, PLACE_UNIT);
}

static uint64_t exact_bytes(const geometry *g, uint32_t columns, uint32_t capacity) {
    return (uint64_t)exact_units(g, columns, capacity) * PLACE_UNIT * 3 / 2;
}

/* Sizing them as if every round were folded suits any recipe. */
step_parameters rounds_walk_tables(const geometry *g) {
    uint32_t capacity = survival_room(g, g->rounds * survival_folded_round(g), 1);
    return (step_parameters){.capacity = capacity,
                             .slots = capacity * SLOTS_PER_SURVIVOR,
                             .second_array =
                                 (uint32_t)howmany((uint64_t)capacity * LINK_SIZE, PLACE_UNIT)};
}

uint64_t rounds_scratch_bytes(const geometry *g, unsigned batches) {
    step_parameters walk = rounds_walk_tables(g);
    uint64_t walk_bytes = (uint64_t)walk.second_array * PLACE_UNIT +
                          (2 * (uint64_t)walk.slots + walk.capacity) * sizeof(uint32_t);
    uint32_t columns = (uint32_t)howmany(g->coarse, batches);
    return MAX(exact_bytes(g, columns, exact_capacity(g, exact_room(g, 0))), walk_bytes);
}

uint64_t rounds_bitmap_bytes(const geometry *g, const recipe *how) {
    return how->bitmap_rounds > 0 ? g->edges / 8 : 0;
}

uint32_t rounds_record_size(kernel_id kernel) {
    bool pairs = kernel == SEED_PAIRS || kernel == TRIM_TO_PAIRS || kernel == TRIM_EXACT ||
                 kernel == TRIM_FOLDED;
    return pairs ? PAIR_SIZE : INDEX_SIZE;
}

static kernel_id trim_kernel(const recipe *how, unsigned round) {
    if (round <= how->bitmap_rounds)
        return TRIM_TO_LOSERS;
    if (round <= how->pairs_after)
        return round == how->pairs_after ? TRIM_TO_PAIRS : TRIM_TO_INDICES;
    return TRIM_EXACT;
}

static uint64_t generation_bytes(const geometry *g, unsigned rounds, kernel_id filed_by) {
    uint64_t bytes =
        (uint64_t)survival_room(g, rounds, 1.0 / g->coarse) * rounds_record_size(filed_by);
    return (bytes + PLACE_UNIT) * g->coarse + g->margin;
}

uint64_t rounds_seed_bytes(const geometry *g, const recipe *how) {
    return generation_bytes(g, 0, how->seed);
}

uint64_t rounds_survivor_bytes(const geometry *g, const recipe *how, unsigned round) {
    return generation_bytes(g, round, trim_kernel(how, round));
}

uint64_t rounds_arena_bytes(const geometry *g, const recipe *how, bool whole) {
    uint64_t max = whole ? rounds_seed_bytes(g, how) : 0;
    for (unsigned round = how->bitmap_rounds + 1; round <= MAX(how->pairs_after, 1); round++)
        max = MAX(max, rounds_survivor_bytes(g, how, round));
    return max;
}

/* The fewest folded buckets that keep each within one tile; or 0 if a sort cannot make so many. */
static uint32_t folded_count(const geometry *g, double rounds) {
    double min = (double)g->edges * survival_fraction(rounds) / g->coarse / g->tile;
    for (uint32_t count = (uint32_t)ceil(min); count <= g->max_buckets; count++) {
        if (survival_room(g, rounds, 1.0 / g->coarse / count) <= g->tile)
            return count;
    }
    return 0;
}

/* As many as nearly always fit (trim.cl). */
static uint32_t chunks_to_fill_tile(const geometry *g, const round_shape *r) {
    double surviving = survival_fraction(r->after) / survival_fraction(r->before);
    double kept = r->trim == TRIM_TO_LOSERS ? 1 - surviving : surviving;
    double records = (g->tile - 2.5 * sqrt(g->tile)) / kept;
    uint32_t min = g->items / CHUNK;
    return MIN(MAX((uint32_t)(records / CHUNK / g->threads), min), 2 * min);
}

static void use_exact_buckets(const geometry *g, uint64_t scratch_bytes, round_shape *r,
                              uint32_t room) {
    r->step.fine_count = g->fine;
    r->step.capacity = exact_capacity(g, room);
    r->batch_columns = g->coarse;
    while (r->batch_columns > 1 &&
           exact_bytes(g, r->batch_columns, r->step.capacity) > scratch_bytes)
        r->batch_columns--;
    r->step.second_array = exact_units(g, r->batch_columns, r->step.capacity);
}

round_shape rounds_shape(const geometry *g, const recipe *how, uint64_t scratch_bytes,
                         unsigned number, double before) {
    bool pairs_in = number > how->pairs_after || (number == 1 && how->seed == SEED_PAIRS);
    round_shape r = {.number = number,
                     .before = before,
                     .after = before + 1,
                     .seeded = number <= how->bitmap_rounds + 1,
                     .seed = number == 1 ? how->seed : SEED_LIVING,
                     .split = pairs_in ? SPLIT_EXACT : SPLIT_INDICES,
                     .trim = trim_kernel(how, number),
                     .step = {.side = (number - 1) % 2, .salt = (0x9e3779b9U * number) | 1}};

    bool sparse = r.trim == TRIM_EXACT && exact_room(g, before) < FOLD_BELOW * g->tile;
    uint32_t folded = sparse ? folded_count(g, before) : 0;
    uint64_t folded_column = (uint64_t)folded * g->tile * PAIR_SIZE;
    if (folded > 0 && g->margin + folded_column <= scratch_bytes) {
        r.after = before + survival_folded_round(g);
        r.split = SPLIT_FOLDED;
        r.trim = TRIM_FOLDED;
        r.step.fine_count = folded;
        r.batch_columns = MIN((scratch_bytes - g->margin) / folded_column, g->coarse);
    } else {
        use_exact_buckets(g, scratch_bytes, &r, exact_room(g, before));
        r.step.chunks = chunks_to_fill_tile(g, &r);
    }
    return r;
}

round_shape rounds_shape_burial(const geometry *g, uint64_t scratch_bytes, round_shape r,
                                double share) {
    uint32_t room = survival_room_for_losers(g, r.number, share / g->coarse / g->fine);
    use_exact_buckets(g, scratch_bytes, &r, room);
    return r;
}
