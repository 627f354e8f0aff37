#include "kernels/cuckoo/schedule.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "kernels/cuckoo/arena.h"
#include "kernels/cuckoo/seeders.h"
#include "kernels/cuckoo/survival.h"

/* Further passes would leave the device hashing and little else. */
static const unsigned MAX_PASSES = 16;
static const unsigned RESIDENT_ITEMS_PER_UNIT = 2048;

/* Consecutive rows of segments, which together hold a round's input. */
typedef struct {
    uint32_t first_segment, rows;
    double records;        /* expected in all */
    uint32_t max_capacity; /* of one segment */
} generation;

typedef struct {
    schedule *s;
    const geometry *g;
    const recipe *how;
    const memory_use *use;
    arena memory;
    extent *extents; /* of each segment */
    step_parameters first_pass;
    pending_edges pending; /* of the latest pass */
} builder;

/* Makes room for one more of an array's elements, by doubling it whenever it is full. */
static void *grow(void *array, size_t count, size_t size) {
    return count & (count - 1) ? array : must_resize(array, MAX(2 * count, 1), size);
}

static void add_launch(builder *b, launch added, double records) {
    schedule *s = b->s;
    for (size_t i = 0; i < COUNT_OF(added.groups); i++)
        added.groups[i] = MAX(added.groups[i], 1);
    added.cost = launch_cost(added.kernel, records);
    s->launches = grow(s->launches, s->launch_count, sizeof *s->launches);
    s->launches[s->launch_count++] = added;
}

/* A kernel whose work-items stride through `items`. */
static void add_striding(builder *b, kernel_id kernel, step_parameters step, uint64_t items,
                         double records) {
    uint64_t resident = (uint64_t)b->g->compute_units * RESIDENT_ITEMS_PER_UNIT;
    uint32_t groups = (uint32_t)howmany(MIN(items, resident), b->g->threads);
    add_launch(b, (launch){.kernel = kernel, .groups = {groups}, .step = step}, records);
}

/* A work-group that fills bins ends by emptying them, which is slow; so it takes many tiles. But
 * with few groups, the last ones would run on a half-empty device. The two losses balance at about
 * the root of a compute unit's tiles. Where hashing hides the first, only the second counts. */
static uint32_t tiles_per_group(const geometry *g, kernel_id kernel, double records) {
    if (kernel == SPLIT_FOLDED || kernel == CHAIN_EDGES)
        return 1;
    const double tiles = records / g->tile / g->compute_units;
    return MAX((uint32_t)(kernel == SPLIT_INDICES ? tiles / 36 : 1.15 * sqrt(tiles)), 1);
}

/* A kernel that reads every row of step.columns columns. */
static void add_reading(builder *b, kernel_id kernel, step_parameters step,
                        const generation *from) {
    const geometry *g = b->g;
    double records = from->records * step.columns / g->coarse;
    step.share = tiles_per_group(g, kernel, records) * g->tile;
    step.source = from->first_segment;
    uint32_t groups = (uint32_t)howmany(from->max_capacity, step.share);
    add_launch(b, (launch){kernel, {groups, from->rows, step.columns}, step, 0}, records);
}

static generation begin_generation(const builder *b, double fraction) {
    return (generation){.first_segment = (uint32_t)b->s->segment_count,
                        .records = (double)b->g->edges * fraction};
}

/* Returns the row's first segment. */
static uint32_t add_row(builder *b, generation *to) {
    schedule *s = b->s;
    size_t first = s->segment_count;
    s->segment_count += b->g->coarse;
    s->segments = grow(s->segments, first / b->g->coarse, b->g->coarse * sizeof *s->segments);
    b->extents = grow(b->extents, first / b->g->coarse, b->g->coarse * sizeof *b->extents);
    to->rows++;
    return (uint32_t)first;
}

/* Gives memory to up to `count` segments, and returns how many got it. */
static uint32_t place_segments(builder *b, uint32_t first, uint32_t count, uint32_t capacity,
                               kernel_id filed_by) {
    uint64_t bytes = (uint64_t)capacity * rounds_record_size(filed_by);
    uint32_t placed = 0;
    for (; placed < count && arena_take(&b->memory, bytes, &b->extents[first + placed]); placed++)
        b->s->segments[first + placed] = (segment){b->extents[first + placed].place, capacity};
    return placed;
}

static void release_columns(builder *b, const generation *from, uint32_t first, uint32_t count) {
    for (uint32_t row = 0; row < from->rows; row++) {
        const extent *extents = b->extents + from->first_segment + (size_t)row * b->g->coarse;
        for (uint32_t column = first; column < first + count; column++)
            arena_give_back(&b->memory, extents[column]);
    }
}

/* Places a row for the output of as many batches as there is room for, within `max` columns.
 * Returns how many columns that is. */
static uint32_t place_output(builder *b, const round_shape *r, generation *to, uint32_t batch,
                             uint32_t max) {
    const geometry *g = b->g;
    const uint32_t row = add_row(b, to);
    const arena before = b->memory;
    const uint64_t free_bytes = arena_free_bytes(&before);
    for (uint64_t batches = howmany(max, batch); batches > 0; batches--) {
        uint32_t columns = (uint32_t)MIN(batches * batch, max);
        double share = (double)columns / g->coarse / g->coarse;
        uint32_t capacity = r->trim == TRIM_TO_LOSERS
                                ? survival_room_for_losers(g, r->number, share)
                                : survival_room(g, r->after, share);
        if ((uint64_t)capacity * rounds_record_size(r->trim) * g->coarse > free_bytes)
            continue;
        if (place_segments(b, row, g->coarse, capacity, r->trim) == g->coarse) {
            to->max_capacity = MAX(to->max_capacity, capacity);
            return columns;
        }
        b->memory = before;
    }
    return 0;
}

static step_parameters batch_step(const round_shape *r, uint32_t first, uint32_t columns) {
    step_parameters step = r->step;
    step.first_column = first;
    step.columns = columns;
    return step;
}

/* Splits and trims `count` columns, a batch at a time. */
static bool add_batches(builder *b, const round_shape *r, const generation *from, generation *to,
                        uint32_t first, uint32_t count) {
    const geometry *g = b->g;
    const uint32_t end = first + count;
    const uint32_t batch =
        (uint32_t)howmany(count, MAX(howmany(count, MAX(r->batch_columns, 1)), 1));
    if (r->number == b->use->clear_from) {
        const extent last_seeds = b->extents[g->coarse - 1];
        arena_raise_floor(&b->memory, last_seeds.place + last_seeds.units);
    }
    uint32_t housed = first; /* the columns before this have a row for their output */
    for (uint32_t column = first; column < end; column += batch) {
        step_parameters step = batch_step(r, column, MIN(batch, end - column));
        add_reading(b, r->split, step, from);
        release_columns(b, from, column, step.columns);
        if (housed == column)
            housed += place_output(b, r, to, batch, end - column);
        if (housed == column)
            return false;
        step.sink = to->first_segment + (to->rows - 1) * g->coarse;
        add_launch(b, (launch){r->trim, {step.fine_count, step.columns}, step, 0},
                   from->records * step.columns / g->coarse);
    }
    return true;
}

/* Hashes every edge from `first` up to `end`. */
static void add_seeding(builder *b, step_parameters step, uint64_t first, uint64_t end) {
    const geometry *g = b->g;
    for (uint64_t edge = first; edge < end; edge += g->largest_launch) {
        uint64_t edges = MIN(g->largest_launch, end - edge);
        step.first_edge = (uint32_t)edge;
        add_launch(b, (launch){b->how->seed, {edges / BLOCK_EDGES / g->threads}, step, 0},
                   (double)edges);
    }
}

/* Hashes the `share` of the edges that a bitmap leaves. Each tile costs a part of a full one more,
 * however few edges it holds. */
static void add_seeding_of_living(builder *b, step_parameters step, double share) {
    const geometry *g = b->g;
    const uint32_t groups = (uint32_t)(g->largest_launch / BLOCK_EDGES / g->threads);
    const double tiles = share * BLOCK_EDGES / g->items;
    for (uint64_t edge = 0; edge < g->edges; edge += g->largest_launch) {
        step.first_edge = (uint32_t)edge;
        add_launch(b, (launch){SEED_LIVING, {groups}, step, 0},
                   (tiles + 0.4 * ceil(tiles)) * g->tile * groups);
    }
}

/* With both bitmaps, every other pass tells the next one's edges from those of later passes. */
static pending_edges pending_of(const builder *b, const step_parameters *step) {
    if (step->first_column == 0 || step->done_bitmap == 0)
        return LIVING_EDGES;
    return b->s->bitmap_bytes > 0 && b->pending == DUE_EDGES ? DEFERRED_EDGES : DUE_EDGES;
}

/* Only this pass's size tells the one before it which edges to defer. */
static void defer_after(builder *b, const step_parameters *step) {
    const uint32_t end = step->first_column + step->columns;
    if (b->s->passes == 1)
        b->first_pass.deferred_from = end;
    for (launch *l = b->s->launches; l < b->s->launches + b->s->launch_count; l++) {
        if (l->kernel == SEED_LIVING && l->step.sink == step->sink &&
            l->step.first_column + l->step.columns == step->first_column)
            l->step.deferred_from = end;
    }
}

static void add_seeding_pass(builder *b, const round_shape *r, step_parameters step) {
    const uint32_t coarse = b->g->coarse;
    step.pending = b->pending = pending_of(b, &step);
    step.deferred_from = b->s->bitmap_bytes > 0 ? coarse : 0;
    const bool follows_deferral = step.pending == DUE_EDGES && step.deferred_from != 0;
    if (follows_deferral)
        defer_after(b, &step);
    const uint32_t left = step.pending == LIVING_EDGES ? coarse : coarse - step.first_column;
    const uint32_t hashed = follows_deferral ? step.columns : left; /* the columns' worth */
    step.keeps_all = hashed == step.columns;
    if (b->s->passes++ == 0)
        b->first_pass = step;
    else if (r->seed == SEED_LIVING || step.done_bitmap)
        add_seeding_of_living(b, step, survival_fraction(r->before) * hashed / coarse);
    else
        add_seeding(b, step, 0, b->g->edges);
}

/* Splits the losers of a pass over that many columns by index, and marks them dead. */
static void add_burial(builder *b, round_shape r, generation *losers, uint32_t columns) {
    const geometry *g = b->g;
    const double share = (double)columns / g->coarse;
    losers->records =
        (double)g->edges * share * (survival_fraction(r.before) - survival_fraction(r.after));
    r = rounds_shape_burial(g, b->s->scratch_bytes, r, share);
    for (uint32_t column = 0; column < g->coarse; column += r.batch_columns) {
        step_parameters step = batch_step(&r, column, MIN(r.batch_columns, g->coarse - column));
        add_reading(b, SPLIT_LOSERS, step, losers);
        add_launch(b, (launch){BURY, {g->fine, step.columns}, step, 0},
                   losers->records * step.columns / g->coarse);
    }
    release_columns(b, losers, 0, g->coarse);
    *losers = begin_generation(b, 0);
}

/* Takes memory for a bitmap of the edges that are done, unless the round needs none. */
static extent place_done_bitmap(builder *b, const round_shape *r, const generation *seeded) {
    const arena before = b->memory;
    const bool one_pass = place_segments(b, seeded->first_segment, b->g->coarse,
                                         seeded->max_capacity, r->seed) == b->g->coarse;
    b->memory = before;
    extent bitmap = {0};
    if (b->use->notes_done_edges && !one_pass && r->seed != SEED_PAIRS)
        arena_take(&b->memory, b->g->edges / 8, &bitmap);
    return bitmap;
}

/* Each pass seeds as many columns as the free memory holds. */
static bool add_seeded_round(builder *b, const round_shape *r, generation *to) {
    const geometry *g = b->g;
    generation seeded = begin_generation(b, survival_fraction(r->before));
    seeded.max_capacity = survival_room(g, r->before, 1.0 / g->coarse);
    const uint32_t row = add_row(b, &seeded);
    const extent bitmap = place_done_bitmap(b, r, &seeded);
    *to = begin_generation(b, survival_fraction(r->after));
    for (uint32_t first = 0; first < g->coarse;) {
        uint32_t count =
            place_segments(b, row + first, g->coarse - first, seeded.max_capacity, r->seed);
        if (count == 0 || b->s->passes == MAX_PASSES ||
            (count < g->coarse && b->use->clear_from > 0))
            return false;
        step_parameters step = batch_step(r, first, count);
        step.done_bitmap = bitmap.place;
        step.sink = row;
        add_seeding_pass(b, r, step);
        if (first + count == g->coarse)
            arena_give_back(&b->memory, bitmap);
        if (!add_batches(b, r, &seeded, to, first, count))
            return false;
        if (r->trim == TRIM_TO_LOSERS)
            add_burial(b, *r, to, count);
        first += count;
    }
    return true;
}

static void add_walk(builder *b, const generation *survivors) {
    const geometry *g = b->g;
    step_parameters step = rounds_walk_tables(g);
    step.columns = g->coarse;
    uint64_t words = 2 * (uint64_t)step.slots + step.capacity;
    add_striding(b, CLEAR_SLOTS, step, words, (double)words);
    add_reading(b, CHAIN_EDGES, step, survivors);
    add_striding(b, CLOSE_RINGS, step, step.capacity, survivors->records);
    add_striding(b, WALK, step, step.capacity, survivors->records);

    b->s->first_recovery = b->s->launch_count;
    step.capacity = (uint32_t)g->largest_launch;
    for (uint64_t edge = 0; edge < g->edges; edge += step.capacity) {
        step.first_edge = (uint32_t)edge;
        add_striding(b, RECOVER, step, step.capacity / BLOCK_EDGES,
                     (double)step.capacity * (g->kind == CUCKAROO ? 1.25 : 1));
    }
}

static void add_clearing_of_seeds(builder *b) {
    add_launch(b, (launch){.kernel = CLEAR_SEEDS}, 0);
}

/* Sets `*first_free` to the first launch that may seed the next graph, if there is one. */
static bool add_rounds(builder *b, size_t *first_free) {
    const geometry *g = b->g;
    generation living = {0};
    double trimmed = 0;
    for (unsigned number = 1; number <= g->rounds; number++) {
        const round_shape r = rounds_shape(g, b->how, b->s->scratch_bytes, number, trimmed);
        const generation from = living;
        living = begin_generation(b, survival_fraction(r.after));
        if (r.seeded ? !add_seeded_round(b, &r, &living)
                     : !add_batches(b, &r, &from, &living, 0, g->coarse))
            return false;
        if (number == b->use->clear_from) {
            add_clearing_of_seeds(b);
            *first_free = b->s->launch_count;
        }
        trimmed = r.after;
    }
    add_walk(b, &living);
    return true;
}

/* Puts the first pass before the launches so far, since only they tell how much of it is left. */
static void add_first_pass(builder *b, uint64_t seeded_ahead) {
    schedule *s = b->s;
    const schedule rest = *s;
    s->launches = NULL;
    s->launch_count = 0;
    add_clearing_of_seeds(b);
    add_seeding(b, b->first_pass, 0, seeded_ahead);
    s->after_seeders = seeded_ahead > 0 ? s->launch_count : 0;
    add_seeding(b, b->first_pass, seeded_ahead, b->g->edges);

    const size_t added = s->launch_count;
    s->launch_count += rest.launch_count;
    s->first_recovery += added;
    s->launches = must_resize(s->launches, s->launch_count, sizeof *s->launches);
    memcpy(s->launches + added, rest.launches, rest.launch_count * sizeof *s->launches);
    free(rest.launches);
}

static bool add_graph(builder *b) {
    const geometry *g = b->g;
    add_striding(b, BEGIN_GRAPH, (step_parameters){0}, (uint64_t)g->coarse * g->max_buckets, 0);
    size_t first_free = SIZE_MAX;
    if (!add_rounds(b, &first_free))
        return false;
    first_free = MIN(first_free, b->s->launch_count);
    add_first_pass(b, seeders_assign(g, b->how->seed, b->s->launches + first_free,
                                     b->s->launch_count - first_free));
    return true;
}

bool schedule_make(schedule *s, const geometry *g, const recipe *how, const memory_use *use) {
    *s = (schedule){.scratch_bytes = use->scratch_bytes,
                    .bitmap_bytes = rounds_bitmap_bytes(g, how)};
    builder b = {.s = s, .g = g, .how = how, .use = use};
    arena_begin(&b.memory, use->arena_bytes, g->largest_buffer, g->margin);
    bool fits = add_graph(&b);
    free(b.extents);
    if (!fits) {
        schedule_free(s);
        return false;
    }
    for (size_t i = 0; i < ARENA_BUFFERS; i++)
        s->arena_bytes[i] = (uint64_t)b.memory.reach[i] * PLACE_UNIT;
    for (size_t i = 0; i < s->launch_count; i++) {
        s->launches[i].step.fine_counters = (uint32_t)s->segment_count;
        const double cost = launch_resolve(s->launches[i], true).cost;
        s->recovery_cost += i >= s->first_recovery ? cost : 0;
        s->cost += i >= s->after_seeders && i < s->first_recovery ? cost : 0;
    }
    s->counters = s->segment_count + 2 * (size_t)g->coarse * g->max_buckets;
    return true;
}

uint64_t schedule_memory(const schedule *s) {
    uint64_t bytes = s->scratch_bytes + s->bitmap_bytes + s->segment_count * sizeof(segment) +
                     2 * s->counters * sizeof(uint32_t) + sizeof(graph_report);
    for (size_t i = 0; i < ARENA_BUFFERS; i++)
        bytes += s->arena_bytes[i];
    return bytes;
}

void schedule_free(schedule *s) {
    free(s->launches);
    free(s->segments);
    *s = (schedule){0};
}
