#include "kernels/cuckoo/plan.h"

#include <stdio.h>
#include <string.h>

#include "common/memory.h"
#include "common/number.h"

/* From the most memory to the least. A Cuckaroo edge costs 64 hashes to find from its index, so
 * it is always stored as a pair. */
static const recipe recipes[] = {
    {.name = "wide", .kind = CUCKATOO, .seed = SEED_PAIRS, .pairs_after = 1},
    {.name = "narrow", .kind = CUCKATOO, .seed = SEED_INDICES, .pairs_after = 1},
    {.name = "slim", .kind = CUCKATOO, .seed = SEED_INDICES, .pairs_after = 2},
    {.name = "lean", .kind = CUCKATOO, .seed = SEED_INDICES, .bitmap_rounds = 1, .pairs_after = 3},
    {.name = "tight", .kind = CUCKATOO, .seed = SEED_INDICES, .bitmap_rounds = 2, .pairs_after = 4},
    {.name = "wide", .kind = CUCKAROO, .seed = SEED_PAIRS},
};

static const unsigned MOST_BATCHES = 64;
/* For what is lost between segments, and to each row's margin against chance. */
static const double ARENA_EXCESS = 1.1;

/* The segments' table and the counters. */
static uint64_t table_allowance(const geometry *g) {
    return (uint64_t)g->coarse * 16 * 1024 + 2 * sizeof(graph_report);
}

static uint64_t beside_arena(const geometry *g, const recipe *how, unsigned batches) {
    return rounds_scratch_bytes(g, batches) + rounds_bitmap_bytes(g, how) + table_allowance(g);
}

static uint64_t with_excess(const geometry *g, uint64_t arena_bytes) {
    return (uint64_t)((double)arena_bytes * ARENA_EXCESS) + (uint64_t)g->coarse * g->coarse * 4096;
}

uint64_t plan_least_memory(const geometry *g) {
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < COUNT_OF(recipes); i++) {
        const recipe *how = &recipes[i];
        if (how->kind == g->kind)
            least = MIN(least, with_excess(g, rounds_arena_bytes(g, how, false)) +
                                   beside_arena(g, how, MOST_BATCHES));
    }
    return least;
}

uint64_t plan_least_buffer(const geometry *g) {
    return MAX(rounds_scratch_bytes(g, MIN(MOST_BATCHES, g->coarse)),
               plan_least_memory(g) / ARENA_BUFFERS);
}

bool plan_exists(const geometry *g, const char *name) {
    for (size_t i = 0; i < COUNT_OF(recipes); i++) {
        if (recipes[i].kind == g->kind && strcmp(recipes[i].name, name) == 0)
            return true;
    }
    return false;
}

/* Keeps in `best` the cheapest of its own schedule and the recipe's. Fewer batches mean fewer
 * launches, but their scratch buffer leaves less for the arena. */
static void consider(plan *best, const geometry *g, const recipe *how, uint64_t bytes) {
    unsigned fewest = (unsigned)MIN(g->edges / g->largest_launch, MOST_BATCHES);
    for (unsigned batches = fewest; batches <= MIN(MOST_BATCHES, g->coarse); batches *= 2) {
        uint64_t scratch = rounds_scratch_bytes(g, batches);
        uint64_t beside = beside_arena(g, how, batches);
        if (scratch > g->largest_buffer || beside + rounds_arena_bytes(g, how, false) > bytes)
            continue;
        uint64_t arena = MIN(bytes - beside, with_excess(g, rounds_arena_bytes(g, how, true)));
        schedule tried;
        if (!schedule_make(&tried, g, how, scratch, arena))
            continue;
        bool better = !best->work.launches || tried.cost < best->work.cost;
        if (!better || schedule_memory(&tried) > bytes) {
            schedule_free(&tried);
            continue;
        }
        schedule_free(&best->work);
        best->work = tried;
        snprintf(best->description, sizeof best->description, "%s, %u pass%s", how->name,
                 tried.passes, tried.passes == 1 ? "" : "es");
    }
}

bool plan_choose(plan *p, const geometry *g, uint64_t bytes, const char *name, error *err) {
    *p = (plan){0};
    char names[64] = "";
    for (size_t i = 0; i < COUNT_OF(recipes); i++) {
        if (recipes[i].kind != g->kind)
            continue;
        size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, "%s%s", used ? ", " : "", recipes[i].name);
        if (!name || strcmp(name, recipes[i].name) == 0)
            consider(p, g, &recipes[i], bytes);
    }
    if (name && !plan_exists(g, name))
        return FAIL(err, "there is no plan \"%s\"; this algorithm has %s", name, names);
    char sizes[2][NUMBER_TEXT_SIZE];
    return p->work.launches ||
           FAIL(err, "%s%s%s %s in buffers of at most %s", name ? "the plan " : "no plan fits",
                name ? name : "", name ? " does not fit" : "", number_format_bytes(bytes, sizes[0]),
                number_format_bytes(g->largest_buffer, sizes[1]));
}
