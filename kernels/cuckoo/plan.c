#include "kernels/cuckoo/plan.h"

#include <stdio.h>
#include <string.h>

#include "common/memory.h"
#include "common/number.h"

/* From the most memory to the least. A Cuckaroo edge costs 64 hashes to find from its index, so
 * it is always stored as a pair. */
static const recipe recipes[] = {
    {.name = "wide", .kind = CUCKATOO, .seed = SEED_PAIRS, .pairs_after = 1, .overlaps = true},
    {.name = "narrow", .kind = CUCKATOO, .seed = SEED_INDICES, .pairs_after = 1, .overlaps = true},
    {.name = "slim", .kind = CUCKATOO, .seed = SEED_INDICES, .pairs_after = 2},
    {.name = "lean", .kind = CUCKATOO, .seed = SEED_INDICES, .bitmap_rounds = 1, .pairs_after = 3},
    {.name = "tight", .kind = CUCKATOO, .seed = SEED_INDICES, .bitmap_rounds = 2, .pairs_after = 4},
    {.name = "tiny", .kind = CUCKATOO, .seed = SEED_INDICES, .bitmap_rounds = 2, .pairs_after = 5},
    {.name = "wide", .kind = CUCKAROO, .seed = SEED_PAIRS},
};

static const unsigned MAX_CLEAR_FROM = 8;
/* For what is lost between segments, and to each row's margin against chance. */
static const double ARENA_EXCESS = 1.1;

/* The segments' table and the counters. */
static uint64_t table_allowance(const geometry *g) {
    return (uint64_t)g->max_buckets * 16 * 1024 + 2 * sizeof(graph_report);
}

static uint64_t beside_arena(const geometry *g, const recipe *how, unsigned batches) {
    return rounds_scratch_bytes(g, batches) + rounds_bitmap_bytes(g, how) + table_allowance(g);
}

static uint64_t with_excess(const geometry *g, uint64_t arena_bytes) {
    return (uint64_t)((double)arena_bytes * ARENA_EXCESS) + (uint64_t)g->coarse * g->coarse * 4096;
}

uint64_t plan_min_memory(const geometry *g) {
    uint64_t min = UINT64_MAX;
    for (size_t i = 0; i < COUNT_OF(recipes); i++) {
        const recipe *how = &recipes[i];
        if (how->kind == g->kind)
            min = MIN(min, with_excess(g, rounds_arena_bytes(g, how, false)) +
                               beside_arena(g, how, PLAN_MAX_BATCHES));
    }
    return min;
}

uint64_t plan_min_buffer(const geometry *g) {
    return MAX(rounds_scratch_bytes(g, MIN(PLAN_MAX_BATCHES, g->coarse)),
               plan_min_memory(g) / ARENA_BUFFERS);
}

const char *plan_name(const geometry *g, size_t number) {
    for (size_t i = 0; i < COUNT_OF(recipes); i++) {
        if (recipes[i].kind == g->kind && number-- == 0)
            return recipes[i].name;
    }
    return NULL;
}

/* Keeps in `best` the cheaper of its own schedule and this one. Returns whether this one fits. */
static bool try_use(plan *best, const geometry *g, const recipe *how, const memory_use *use,
                    uint64_t bytes) {
    schedule tried;
    if (!schedule_make(&tried, g, how, use))
        return false;
    const bool fits = schedule_memory(&tried) <= bytes;
    if (!fits || (best->work.launches && tried.cost >= best->work.cost)) {
        schedule_free(&tried);
        return fits;
    }
    schedule_free(&best->work);
    best->work = tried;
    snprintf(best->description, sizeof best->description, "%s, %u pass%s%s", how->name,
             tried.passes, tried.passes == 1 ? "" : "es",
             tried.after_seeders > 0 ? ", overlapped" : "");
    return true;
}

/* The earlier a round keeps clear of the seeds' memory, the more there is to seed beside. */
static bool try_overlap(plan *best, const geometry *g, const recipe *how, uint64_t scratch,
                        uint64_t room, uint64_t bytes) {
    for (unsigned round = 1; how->overlaps && round <= MAX_CLEAR_FROM; round++) {
        uint64_t apart = rounds_seed_bytes(g, how) + rounds_survivor_bytes(g, how, round);
        uint64_t arena = with_excess(g, MAX(apart, rounds_arena_bytes(g, how, true)));
        const memory_use use = {scratch, MIN(room, arena), false, round};
        if (apart <= room && try_use(best, g, how, &use, bytes))
            return true;
    }
    return false;
}

/* Each power of two, and a quarter and a half more. */
static uint32_t more_columns(uint32_t columns) {
    const uint32_t power = 1U << (31 - __builtin_clz(columns));
    return columns < power + power / 2 ? columns + MAX(power / 4, 1) : 2 * power;
}

static uint32_t batch_columns(const geometry *g, unsigned batches) {
    const uint64_t most =
        MAX(g->coarse * g->largest_launch / g->edges, howmany(g->coarse, PLAN_MAX_BATCHES));
    return MIN(howmany(g->coarse, batches), most);
}

unsigned plan_batches(const geometry *g, unsigned asked) {
    return howmany(g->coarse, batch_columns(g, asked));
}

/* Fewer batches mean fewer launches, but their scratch buffer leaves less for the arena. */
static void consider(plan *best, const geometry *g, const recipe *how, const plan_terms *terms,
                     uint64_t bytes) {
    const uint32_t min = batch_columns(g, terms->batches ? terms->batches : PLAN_MAX_BATCHES);
    const uint32_t max = terms->batches ? min : batch_columns(g, 1);
    for (uint32_t columns = min; columns <= max; columns = more_columns(columns)) {
        const unsigned batches = howmany(g->coarse, columns);
        uint64_t scratch = rounds_scratch_bytes(g, batches);
        uint64_t beside = beside_arena(g, how, batches);
        if (scratch > g->largest_buffer || beside + rounds_arena_bytes(g, how, false) > bytes ||
            (!terms->serial && try_overlap(best, g, how, scratch, bytes - beside, bytes)))
            continue;
        uint64_t arena = MIN(bytes - beside, with_excess(g, rounds_arena_bytes(g, how, true)));
        try_use(best, g, how, &(memory_use){scratch, arena, false, 0}, bytes);
        if (how->seed != SEED_PAIRS)
            try_use(best, g, how, &(memory_use){scratch, arena, true, 0}, bytes);
    }
}

bool plan_choose(plan *p, const geometry *g, uint64_t bytes, const plan_terms *terms, error *err) {
    *p = (plan){0};
    const char *name = terms->name;
    for (const recipe *how = recipes; how < recipes + COUNT_OF(recipes); how++) {
        /* A recipe with a bitmap can win only by saving passes. */
        const bool may_win = how->bitmap_rounds == 0 || p->work.passes != 1;
        if (how->kind == g->kind && (name ? strcmp(name, how->name) == 0 : may_win))
            consider(p, g, how, terms, bytes);
    }
    char sizes[2][NUMBER_TEXT_SIZE];
    return p->work.launches ||
           FAIL(err, "%s%s%s %s in buffers of at most %s", name ? "the plan " : "no plan fits",
                name ? name : "", name ? " does not fit" : "", number_format_bytes(bytes, sizes[0]),
                number_format_bytes(g->largest_buffer, sizes[1]));
}
