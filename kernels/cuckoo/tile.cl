/* Filing records into buckets without small writes.
 *
 * Memory takes scattered 8-byte writes at a thirtieth of its speed. So a work-group counting-sorts
 * a tile of records in local memory, reserves room with one global atomic per bucket, and writes
 * each bucket's run in one piece. A record is a uint2: x chooses the bucket, and y rides along. */

typedef enum {
    TO_PAIRS,   /* coarse buckets of whole records */
    TO_INDICES, /* coarse buckets of y alone */
    TO_FOLDED,  /* folded fine buckets of whole records */
} sink_kind;

typedef struct {
    uint2 records[TILE] __attribute__((aligned(16)));
    address runs[MAX_BUCKETS]; /* a bucket's record in slot i goes to element i from here */
    uint counts[MAX_BUCKETS];
    uint starts[MAX_BUCKETS];
    uint total;
} tile;

/* Work-item i looks after bucket i. */
typedef struct {
    sink_kind kind; /* mostly known when compiling, so that the other kinds' code folds away */
    uint buckets;
    address records;
    uint capacity;
    uint counter;
} sink;

INLINE uint record_size(sink_kind kind) {
    return kind == TO_INDICES ? sizeof(uint) : sizeof(uint2);
}

/* A record that is absent may hold anything, and still gets a bucket that exists. */
INLINE uint coarse_bucket(uint node) {
    return node >> (EDGE_BITS - COARSE_BITS) & (COARSE - 1);
}

INLINE uint bucket_of(const sink *to, uint node) {
    if (to->kind == TO_FOLDED)
        return mul_hi((node & ~TWIN) << (32 - EDGE_BITS + COARSE_BITS), to->buckets);
    return coarse_bucket(node);
}

INLINE sink coarse_sink(const memory *m, const step_parameters *step, sink_kind kind) {
    sink to = {kind, COARSE, 0, 0, step->sink + item()};
    if (item() < COARSE) {
        segment own = m->segments[to.counter];
        to.records = locate(m, own.place);
        to.capacity = own.capacity;
    }
    return to;
}

INLINE address folded_records(const memory *m, uint bucket) {
    return m->scratch + MARGIN + (size_t)bucket * TILE * sizeof(uint2);
}

/* The folded buckets of the batch's `column`th coarse one. */
INLINE sink folded_sink(const memory *m, const step_parameters *step, uint column) {
    uint bucket = column * step->fine_count + min(item(), step->fine_count - 1);
    return (sink){TO_FOLDED, step->fine_count, folded_records(m, bucket), TILE,
                  step->fine_counters + bucket};
}

/* A record that is absent may still go through the atomics, adding nothing. So it needs a node, and
 * one that its neighbours do not share. */
INLINE uint2 absent_record(void) {
    return (uint2)(item() * 0x9e3779b9u & NODE_MASK);
}

/* The group must synchronise between this and its first sort. */
INLINE void tile_begin(__local tile *t) {
    if (item() < MAX_BUCKETS)
        t->counts[item()] = 0;
    if (item() == 0)
        t->total = 0;
}

/* Where a run that was given room at `at` goes. One that does not fit is counted, and dumped in
 * the arena's first margin, so that writing needs no test for each record. */
INLINE address place_run(const memory *m, const sink *to, uint at, uint size, uint first_slot) {
    if (at + size <= to->capacity)
        return to->records + ((long)at - first_slot) * record_size(to->kind);
    atomic_add(&m->report->overflows, size);
    if (at <= to->capacity)
        m->ends[to->counter] = at;
    return m->arena[0];
}

/* Local memory bounds a sort. A compiler moves no read of it above a write, so reading every run's
 * start first saves waits; but it takes registers, and reads for absent records too. */
typedef enum {
    SPARSE, /* many records are absent, and it pays to branch round their atomics */
    DENSE,
    DENSE_READING_FIRST,
} sort_kind;

INLINE uint count_in(__local uint *counter, uint present, sort_kind how) {
    if (how != SPARSE)
        return atomic_add(counter, present);
    return present ? atomic_inc(counter) : 0;
}

/* Sorts the records whose bit is set in `present` into the tile, and reserves their room. Returns
 * how many the group has. The tile's records are not touched until all work-items have entered. */
INLINE uint tile_sort(__local tile *t, const memory *m, const sink *to, const uint2 *records,
                      uint present, sort_kind how) {
    uint ranks[ITEMS];
    UNROLL
    for (int i = 0; i < ITEMS; i++)
        ranks[i] = count_in(&t->counts[bucket_of(to, records[i].x)], present >> i & 1, how);
    /* Two to a register, since registers limit the resident work-groups. */
    uint waiting[ITEMS / 2];
    UNROLL
    for (int i = 0; i < ITEMS; i += 2)
        waiting[i / 2] = ranks[i + 1] * 65536 + ranks[i];
    synchronise();

    /* Runs may lie in the tile in any order, so an atomic does the work of a prefix sum. */
    uint size = 0;
    uint first_slot = 0;
    uint at = 0;
    if (item() < (to->kind == TO_FOLDED ? MAX_BUCKETS : COARSE)) {
        size = t->counts[item()];
        if (size > 0)
            at = atomic_add(&m->counts[to->counter], size);
        t->starts[item()] = first_slot = atomic_add(&t->total, size);
        t->counts[item()] = 0;
    }
    synchronise();

    uint total = t->total;
    const bool reads_first = how == DENSE_READING_FIRST;
    UNROLL
    for (int i = 0; i < ITEMS; i++)
        ranks[i] = (i % 2 ? waiting[i / 2] >> 16 : waiting[i / 2] & 0xffff) +
                   (reads_first ? t->starts[bucket_of(to, records[i].x)] : 0);
    UNROLL
    for (int i = 0; i < ITEMS; i++) {
        if (present >> i & 1)
            t->records[ranks[i] + (reads_first ? 0 : t->starts[bucket_of(to, records[i].x)])] =
                records[i];
    }
    /* Only now is the global atomic's slow answer needed. */
    if (size > 0)
        t->runs[item()] = place_run(m, to, at, size, first_slot);
    synchronise();

    if (item() == 0)
        t->total = 0;
    return total;
}

INLINE void write_slot(__local const tile *t, const sink *to, uint slot, bool indices_only) {
    uint2 record = t->records[slot];
    address run = t->runs[bucket_of(to, record.x)];
    if (indices_only)
        ((__global uint *)run)[slot] = record.y;
    else
        ((__global uint2 *)run)[slot] = record;
}

INLINE void write_slots(__local const tile *t, const sink *to, uint total, bool indices_only) {
    uint slot = item();
    ROLLED
    for (; slot + 3 * THREADS < total; slot += 4 * THREADS) {
        UNROLL
        for (int i = 0; i < 4; i++)
            write_slot(t, to, slot + i * THREADS, indices_only);
    }
    ROLLED
    for (; slot < total; slot += THREADS)
        write_slot(t, to, slot, indices_only);
}

/* The test stays out of the loops for the next graph's seeders, whose kind the plan decides. */
INLINE void tile_write(__local const tile *t, const sink *to, uint total) {
    if (to->kind == TO_INDICES)
        write_slots(t, to, total, true);
    else
        write_slots(t, to, total, false);
}

INLINE void tile_file(__local tile *t, const memory *m, const sink *to, const uint2 *records,
                      uint present, sort_kind how) {
    tile_write(t, to, tile_sort(t, m, to, records, present, how));
}

#define ALL_ITEMS ((1u << ITEMS) - 1)

/* A bit for each of the first `count`, which may be negative or more than `most`. */
INLINE uint first_bits(int count, int most) {
    return (1u << clamp(count, 0, most)) - 1;
}

/* Which of this work-item's slots, item() + i * THREADS, are among a tile's first `count`. */
INLINE uint slots_below(uint count) {
    return first_bits((count + THREADS - 1 - item()) / THREADS, ITEMS);
}

/* Packed records are hashed in twos, so that one hash's instructions fill the other's waits. */
#define HASHED_AT_ONCE 2

/* The slot of a work-item's record i, where it takes `at_once` neighbouring slots at a time. */
INLINE uint packed_slot(int i, int at_once) {
    return (i / at_once * THREADS + item()) * at_once + i % at_once;
}

/* Which of this work-item's packed slots are among a tile's first `count`. */
INLINE uint packed_slots_below(uint count, int at_once) {
    const int row = at_once * THREADS;
    const int in_last_row = clamp((int)(count % row - packed_slot(0, at_once)), 0, at_once);
    return (uint)((1ul << (count / row * at_once + in_last_row)) - 1);
}
