#include "kernels/cuckoo/schedule.h"

#include <math.h>
#include <stdlib.h>

#include "common/memory.h"
#include "kernels/cuckoo/arena.h"
#include "kernels/cuckoo/survival.h"

/* A launch cannot be stopped, so none takes in more records than this. */
static const double LARGEST_LAUNCH = 1 << 29;
/* Further passes would leave the device hashing and little else. */
static const unsigned MOST_PASSES = 16;
static const unsigned GROUPS_PER_UNIT = 16;
static const unsigned MOST_TILES_PER_GROUP = 8;
static const unsigned RESIDENT_ITEMS_PER_UNIT = 2048;
static const unsigned SLOTS_PER_SURVIVOR = 2;
static const unsigned ROUNDS_SHORT = 13;
/* Exact buckets are the faster, until they shrink to this much of a tile. */
static const double FOLD_BELOW = 0.6;
static const unsigned FOLD_GROUPS = 48;
static const unsigned BIN_TILES = 48;
static const unsigned BIN_GROUPS = 24;

enum { INDEX_SIZE = 4, PAIR_SIZE = 8, LINK_SIZE = 16 };

/* Consecutive rows of segments, which together hold a round's input. */
typedef struct {
    uint32_t first_segment, rows;
    double records;         /* expected in all */
    uint32_t most_capacity; /* of one segment */
} generation;

typedef struct {
    unsigned number;      /* from 1 */
    double before, after; /* the trimming done, in exact rounds */
    kernel_id seed, split, trim;
    uint32_t fine_count, fine_capacity;
    uint32_t batch_columns; /* coarse buckets that the scratch buffer takes at once */
    uint32_t second_array;
    uint32_t chunks;
} round_shape;

typedef struct {
    schedule *s;
    const geometry *g;
    const recipe *how;
    arena memory;
    extent *extents; /* of each segment */
} builder;

static uint64_t divide_up(uint64_t amount, uint64_t by) {
    return (amount + by - 1) / by;
}

/* Where one more pair of rounds costs what it saves the walk. */
static unsigned round_count(const geometry *g) {
    return 2 * (g->edge_bits * 5 / 4 - ROUNDS_SHORT);
}

static uint32_t exact_room(const geometry *g, double rounds) {
    return survival_room(g, rounds, 1.0 / g->coarse / g->fine);
}

static uint32_t exact_capacity(const geometry *g, uint32_t room) {
    uint32_t unit = MAX(g->tile / g->fine, 32); /* whole bins (bins.cl), and whole cache lines */
    return (uint32_t)divide_up(room, unit) * unit;
}

/* The first array of exact buckets, in units. The second is half as large. */
static uint32_t exact_units(const geometry *g, uint32_t columns, uint32_t capacity) {
    uint64_t bytes = (uint64_t)columns * g->fine * capacity * INDEX_SIZE;
    return (uint32_t)divide_up(bytes, PLACE_UNIT);
}

static uint64_t exact_bytes(const geometry *g, uint32_t columns, uint32_t capacity) {
    return (uint64_t)exact_units(g, columns, capacity) * PLACE_UNIT * 3 / 2;
}

/* The walk's arrays (walk.cl). Sizing them as if every round were folded suits any recipe. */
static step_parameters walk_tables(const geometry *g) {
    uint32_t capacity = survival_room(g, round_count(g) * survival_folded_round(g), 1);
    return (step_parameters){.capacity = capacity,
                             .slots = capacity * SLOTS_PER_SURVIVOR,
                             .second_array =
                                 (uint32_t)divide_up((uint64_t)capacity * LINK_SIZE, PLACE_UNIT)};
}

uint64_t schedule_scratch_bytes(const geometry *g, unsigned batches) {
    step_parameters walk = walk_tables(g);
    uint64_t walk_bytes = (uint64_t)walk.second_array * PLACE_UNIT +
                          (2 * (uint64_t)walk.slots + walk.capacity) * sizeof(uint32_t);
    uint32_t columns = (uint32_t)divide_up(g->coarse, batches);
    return MAX(exact_bytes(g, columns, exact_capacity(g, exact_room(g, 0))), walk_bytes);
}

uint64_t schedule_bitmap_bytes(const geometry *g, const recipe *how) {
    return how->bitmap_rounds > 0 ? g->edges / 8 : 0;
}

static uint32_t size_filed_by(kernel_id kernel) {
    bool pairs = kernel == SEED_PAIRS || kernel == TRIM_TO_PAIRS || kernel == TRIM_EXACT ||
                 kernel == TRIM_FOLDED;
    return pairs ? PAIR_SIZE : INDEX_SIZE;
}

static bool is_seeded(const recipe *how, unsigned round) {
    return round <= how->bitmap_rounds + 1;
}

static kernel_id seed_kernel(const recipe *how, unsigned round) {
    return round == 1 ? how->seed : SEED_LIVING;
}

static kernel_id trim_kernel(const recipe *how, unsigned round) {
    if (round <= how->bitmap_rounds)
        return TRIM_TO_LOSERS;
    if (round <= how->pairs_after)
        return round == how->pairs_after ? TRIM_TO_PAIRS : TRIM_TO_INDICES;
    return TRIM_EXACT;
}

static uint64_t generation_bytes(const geometry *g, unsigned rounds, kernel_id filed_by) {
    uint64_t bytes = (uint64_t)survival_room(g, rounds, 1.0 / g->coarse) * size_filed_by(filed_by);
    return (bytes + PLACE_UNIT) * g->coarse + g->margin;
}

uint64_t schedule_arena_bytes(const geometry *g, const recipe *how, bool whole) {
    uint64_t most = whole ? generation_bytes(g, 0, how->seed) : 0;
    for (unsigned round = how->bitmap_rounds + 1; round <= MAX(how->pairs_after, 1); round++)
        most = MAX(most, generation_bytes(g, round, trim_kernel(how, round)));
    return most;
}

/* The fewest folded buckets that keep each within one tile; or 0 if a sort cannot make so many. */
static uint32_t folded_count(const geometry *g, double rounds) {
    double least = (double)g->edges * survival_fraction(rounds) / g->coarse / g->tile;
    for (uint32_t count = (uint32_t)ceil(least); count <= g->coarse; count++) {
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
    uint32_t least = g->items / CHUNK;
    return MIN(MAX((uint32_t)(records / CHUNK / g->threads), least), 2 * least);
}

static void use_exact_buckets(const builder *b, round_shape *r, uint32_t room) {
    r->fine_count = b->g->fine;
    r->fine_capacity = exact_capacity(b->g, room);
    r->batch_columns = b->g->coarse;
    while (r->batch_columns > 1 &&
           exact_bytes(b->g, r->batch_columns, r->fine_capacity) > b->s->scratch_bytes)
        r->batch_columns--;
    r->second_array = exact_units(b->g, r->batch_columns, r->fine_capacity);
}

static round_shape shape_round(const builder *b, unsigned number, double before) {
    const geometry *g = b->g;
    bool pairs_in = number > b->how->pairs_after || (number == 1 && b->how->seed == SEED_PAIRS);
    round_shape r = {.number = number,
                     .before = before,
                     .after = before + 1,
                     .seed = seed_kernel(b->how, number),
                     .split = pairs_in ? SPLIT_EXACT : SPLIT_INDICES,
                     .trim = trim_kernel(b->how, number)};

    bool sparse = r.trim == TRIM_EXACT && exact_room(g, before) < FOLD_BELOW * g->tile;
    uint32_t folded = sparse ? folded_count(g, before) : 0;
    uint64_t folded_column = (uint64_t)folded * g->tile * PAIR_SIZE;
    if (folded > 0 && g->margin + folded_column <= b->s->scratch_bytes) {
        r.after = before + survival_folded_round(g);
        r.split = SPLIT_FOLDED;
        r.trim = TRIM_FOLDED;
        r.fine_count = folded;
        r.batch_columns = MIN((b->s->scratch_bytes - g->margin) / folded_column, g->coarse);
    } else {
        use_exact_buckets(b, &r, exact_room(g, before));
        r.chunks = chunks_to_fill_tile(g, &r);
    }
    return r;
}

static void add_launch(builder *b, launch added, double records) {
    schedule *s = b->s;
    for (size_t i = 0; i < COUNT_OF(added.groups); i++)
        added.groups[i] = MAX(added.groups[i], 1);
    added.cost = launch_cost(added.kernel, records);
    s->cost += added.cost;
    s->launches = must_resize(s->launches, s->launch_count + 1, sizeof *s->launches);
    s->launches[s->launch_count++] = added;
}

/* A kernel whose work-items stride through `items`. */
static void add_striding(builder *b, kernel_id kernel, step_parameters step, uint64_t items,
                         double records) {
    uint64_t resident = (uint64_t)b->g->compute_units * RESIDENT_ITEMS_PER_UNIT;
    uint32_t groups = (uint32_t)divide_up(MIN(items, resident), b->g->threads);
    add_launch(b, (launch){.kernel = kernel, .groups = {groups}, .step = step}, records);
}

/* A kernel that reads every row of step.columns columns. */
static void add_reading(builder *b, kernel_id kernel, step_parameters step,
                        const generation *from) {
    const geometry *g = b->g;
    double records = from->records * step.columns / g->coarse;
    bool binned = kernel != SPLIT_FOLDED && kernel != CHAIN_EDGES;
    uint64_t tiles =
        (uint64_t)records / g->tile / g->compute_units / (binned ? BIN_GROUPS : GROUPS_PER_UNIT);
    uint64_t share = MIN(MAX(tiles, 1), binned ? BIN_TILES : MOST_TILES_PER_GROUP) * g->tile;
    step.source = from->first_segment;
    uint32_t groups = (uint32_t)divide_up(from->most_capacity, share);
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
    s->segments = must_resize(s->segments, s->segment_count, sizeof *s->segments);
    b->extents = must_resize(b->extents, s->segment_count, sizeof *b->extents);
    to->rows++;
    return (uint32_t)first;
}

/* Gives memory to up to `count` segments, and returns how many got it. */
static uint32_t place_segments(builder *b, uint32_t first, uint32_t count, uint32_t capacity,
                               kernel_id filed_by) {
    uint64_t bytes = (uint64_t)capacity * size_filed_by(filed_by);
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

/* Places a row for the output of as many batches as there is room for, within `most` columns.
 * Returns how many columns that is. */
static uint32_t place_output(builder *b, const round_shape *r, generation *to, uint32_t batch,
                             uint32_t most) {
    const geometry *g = b->g;
    const uint32_t row = add_row(b, to);
    const arena before = b->memory;
    const uint64_t free_bytes = arena_free_bytes(&before);
    for (uint64_t batches = divide_up(most, batch); batches > 0; batches--) {
        uint32_t columns = (uint32_t)MIN(batches * batch, most);
        double share = (double)columns / g->coarse / g->coarse;
        uint32_t capacity = r->trim == TRIM_TO_LOSERS
                                ? survival_room_for_losers(g, r->number, share)
                                : survival_room(g, r->after, share);
        if ((uint64_t)capacity * size_filed_by(r->trim) * g->coarse > free_bytes)
            continue;
        if (place_segments(b, row, g->coarse, capacity, r->trim) == g->coarse) {
            to->most_capacity = MAX(to->most_capacity, capacity);
            return columns;
        }
        b->memory = before;
    }
    return 0;
}

static step_parameters batch_step(const round_shape *r, uint32_t first, uint32_t columns) {
    return (step_parameters){.side = (r->number - 1) % 2,
                             .salt = (0x9e3779b9U * r->number) | 1,
                             .first_column = first,
                             .columns = columns,
                             .fine_count = r->fine_count,
                             .capacity = r->fine_capacity,
                             .second_array = r->second_array,
                             .chunks = r->chunks};
}

/* Splits and trims `count` columns, a batch at a time. */
static bool add_batches(builder *b, const round_shape *r, const generation *from, generation *to,
                        uint32_t first, uint32_t count) {
    const geometry *g = b->g;
    const uint32_t end = first + count;
    const uint32_t batch = (uint32_t)divide_up(count, divide_up(count, r->batch_columns));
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
        uint32_t groups = step.columns * r->fine_count;
        if (r->trim == TRIM_FOLDED)
            groups = MIN(groups, g->compute_units * FOLD_GROUPS);
        add_launch(b, (launch){r->trim, {groups}, step, 0},
                   from->records * step.columns / g->coarse);
    }
    return true;
}

static uint64_t edges_per_launch(const geometry *g) {
    return MIN(g->edges, (uint64_t)LARGEST_LAUNCH);
}

static void add_seeding_pass(builder *b, const round_shape *r, const generation *seeded,
                             uint32_t first, uint32_t count) {
    const geometry *g = b->g;
    step_parameters step = {.side = (r->number - 1) % 2,
                            .first_column = first,
                            .columns = count,
                            .sink = seeded->first_segment};
    uint64_t edges = edges_per_launch(g);
    for (uint64_t edge = 0; edge < g->edges; edge += edges) {
        step.first_edge = (uint32_t)edge;
        add_launch(b, (launch){r->seed, {edges / BLOCK_EDGES / g->threads}, step, 0},
                   (double)edges * survival_fraction(r->before));
    }
    b->s->passes++;
}

/* Splits the losers of a pass over that many columns by index, and marks them dead. */
static void add_burial(builder *b, round_shape r, generation *losers, uint32_t columns) {
    const geometry *g = b->g;
    const double share = (double)columns / g->coarse;
    losers->records =
        (double)g->edges * share * (survival_fraction(r.before) - survival_fraction(r.after));
    use_exact_buckets(b, &r, survival_room_for_losers(g, r.number, share / g->coarse / g->fine));
    for (uint32_t column = 0; column < g->coarse; column += r.batch_columns) {
        step_parameters step = batch_step(&r, column, MIN(r.batch_columns, g->coarse - column));
        add_reading(b, SPLIT_LOSERS, step, losers);
        add_launch(b, (launch){BURY, {step.columns * g->fine}, step, 0},
                   losers->records * step.columns / g->coarse);
    }
    release_columns(b, losers, 0, g->coarse);
    *losers = begin_generation(b, 0);
}

/* Each pass seeds as many columns as the free memory holds. */
static bool add_seeded_round(builder *b, const round_shape *r, generation *to) {
    const geometry *g = b->g;
    generation seeded = begin_generation(b, survival_fraction(r->before));
    seeded.most_capacity = survival_room(g, r->before, 1.0 / g->coarse);
    const uint32_t row = add_row(b, &seeded);
    *to = begin_generation(b, survival_fraction(r->after));
    for (uint32_t first = 0; first < g->coarse;) {
        uint32_t count =
            place_segments(b, row + first, g->coarse - first, seeded.most_capacity, r->seed);
        if (count == 0 || b->s->passes == MOST_PASSES)
            return false;
        add_seeding_pass(b, r, &seeded, first, count);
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
    step_parameters step = walk_tables(g);
    step.columns = g->coarse;
    uint64_t words = 2 * (uint64_t)step.slots + step.capacity;
    add_striding(b, CLEAR_SLOTS, step, words, (double)words);
    add_reading(b, CHAIN_EDGES, step, survivors);
    add_striding(b, CLOSE_RINGS, step, step.capacity, survivors->records);
    add_striding(b, WALK, step, step.capacity, survivors->records);

    step.capacity = (uint32_t)edges_per_launch(g);
    for (uint64_t edge = 0; edge < g->edges; edge += step.capacity) {
        step.first_edge = (uint32_t)edge;
        add_striding(b, RECOVER, step, step.capacity / BLOCK_EDGES, step.capacity);
    }
}

static bool add_graph(builder *b) {
    const geometry *g = b->g;
    uint32_t words = (uint32_t)(b->s->bitmap_bytes / sizeof(uint32_t));
    add_striding(b, BEGIN_GRAPH, (step_parameters){.words = words},
                 words + (uint64_t)g->coarse * g->coarse, words);

    generation living = {0};
    double trimmed = 0;
    for (unsigned number = 1; number <= round_count(g); number++) {
        const round_shape r = shape_round(b, number, trimmed);
        const generation from = living;
        living = begin_generation(b, survival_fraction(r.after));
        if (is_seeded(b->how, number) ? !add_seeded_round(b, &r, &living)
                                      : !add_batches(b, &r, &from, &living, 0, g->coarse))
            return false;
        trimmed = r.after;
    }
    add_walk(b, &living);
    return true;
}

bool schedule_make(schedule *s, const geometry *g, const recipe *how, uint64_t scratch_bytes,
                   uint64_t arena_bytes) {
    *s = (schedule){.scratch_bytes = scratch_bytes, .bitmap_bytes = schedule_bitmap_bytes(g, how)};
    builder b = {.s = s, .g = g, .how = how};
    arena_begin(&b.memory, arena_bytes, g->largest_buffer, g->margin);
    bool fits = add_graph(&b);
    free(b.extents);
    if (!fits) {
        schedule_free(s);
        return false;
    }
    for (size_t i = 0; i < ARENA_BUFFERS; i++)
        s->arena_bytes[i] = (uint64_t)b.memory.reach[i] * PLACE_UNIT;
    for (size_t i = 0; i < s->launch_count; i++)
        s->launches[i].step.fine_counters = (uint32_t)s->segment_count;
    s->counter_count = s->segment_count + 2 * (size_t)g->coarse * g->coarse;
    return true;
}

uint64_t schedule_memory(const schedule *s) {
    uint64_t bytes = s->scratch_bytes + s->bitmap_bytes + s->segment_count * sizeof(segment) +
                     2 * s->counter_count * sizeof(uint32_t) + sizeof(graph_report);
    for (size_t i = 0; i < ARENA_BUFFERS; i++)
        bytes += s->arena_bytes[i];
    return bytes;
}

void schedule_free(schedule *s) {
    free(s->launches);
    free(s->segments);
    *s = (schedule){0};
}
