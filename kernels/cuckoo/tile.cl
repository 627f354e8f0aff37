/* Filing records into buckets without small writes.
 *
 * Memory takes scattered 8-byte writes at a thirtieth of its speed. So a work-group counting-sorts
 * a tile of records in local memory, reserves room with one global atomic per bucket, and writes
 * each bucket's run in one piece. A record is a uint2: x chooses the bucket, and y rides along. */

typedef enum {
    TO_PAIRS,   /* coarse buckets of whole records */
    TO_INDICES, /* coarse buckets of y alone */
    TO_EXACT,   /* FINE fine buckets: an array of y, and one of the low 16 bits of x */
    TO_FOLDED,  /* any number of fine buckets, of whole records */
} sink_kind;

typedef struct {
    uint2 records[TILE];
    address runs[COARSE]; /* a bucket's record in slot i goes to element i from here */
    uint counts[COARSE];
    uint cursors[COARSE];
    uint total;
} tile;

/* Work-item i looks after bucket i. */
typedef struct {
    sink_kind kind; /* known when compiling, so that the other kinds' code folds away */
    uint buckets;
    address records;
    uint capacity;
    uint counter;
} sink;

INLINE uint record_size(sink_kind kind) {
    return kind == TO_PAIRS || kind == TO_FOLDED ? sizeof(uint2) : sizeof(uint);
}

INLINE uint coarse_bucket(uint node) {
    return node >> (EDGE_BITS - COARSE_BITS);
}

INLINE uint bucket_of(const sink *to, uint node) {
    if (to->kind == TO_EXACT)
        return node >> NODE_BITS & (FINE - 1);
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

INLINE address fine_records(const memory *m, const step_parameters *step, sink_kind kind,
                            uint bucket) {
    return m->scratch + MARGIN + (size_t)bucket * step->capacity * record_size(kind);
}

/* An exact bucket's array of nodes lies in the scratch buffer's second array as its array of y
 * does in the first. */
INLINE __global ushort *exact_node(const memory *m, const step_parameters *step, address y) {
    return (__global ushort *)(second_array(m, step) + (size_t)(y - m->scratch) / 2);
}

/* The fine buckets of the batch's `column`th coarse one. */
INLINE sink fine_sink(const memory *m, const step_parameters *step, sink_kind kind, uint column) {
    uint bucket = column * step->fine_count + min(item(), step->fine_count - 1);
    return (sink){kind, step->fine_count, fine_records(m, step, kind, bucket), step->capacity,
                  step->fine_counters + bucket};
}

/* The group must synchronise between this and its first sort. */
INLINE void tile_begin(__local tile *t) {
    if (item() < COARSE)
        t->counts[item()] = 0;
    if (item() == 0)
        t->total = 0;
}

/* Where a run that was given room at `at` goes. One that does not fit is counted, and dumped in
 * the scratch buffer's margin; so writing needs no test for each record. */
INLINE address place_run(const memory *m, const sink *to, uint at, uint size, uint first_slot) {
    if (at + size <= to->capacity)
        return to->records + ((long)at - first_slot) * record_size(to->kind);
    atomic_add(&m->report->overflows, size);
    if (at <= to->capacity)
        m->ends[to->counter] = at;
    return m->scratch;
}

/* Sorts the records whose bit is set in `present` into the tile, and reserves their room. Returns
 * how many the group has. The tile's records are not touched until all work-items have entered. */
INLINE uint tile_sort(__local tile *t, const memory *m, const sink *to, const uint2 *records,
                      uint present) {
    UNROLL
    for (int i = 0; i < ITEMS; i++) {
        if (present >> i & 1)
            atomic_inc(&t->counts[bucket_of(to, records[i].x)]);
    }
    synchronise();

    /* Runs may lie in the tile in any order, so an atomic does the work of a prefix sum. */
    uint size = item() < to->buckets ? t->counts[item()] : 0;
    uint first_slot = 0;
    uint at = 0;
    if (size > 0) {
        at = atomic_add(&m->counts[to->counter], size);
        first_slot = atomic_add(&t->total, size);
        t->cursors[item()] = first_slot;
        t->counts[item()] = 0;
    }
    synchronise();

    uint total = t->total;
    UNROLL
    for (int i = 0; i < ITEMS; i++) {
        if (present >> i & 1)
            t->records[atomic_inc(&t->cursors[bucket_of(to, records[i].x)])] = records[i];
    }
    /* Only now is the global atomic's slow answer needed. */
    if (size > 0)
        t->runs[item()] = place_run(m, to, at, size, first_slot);
    synchronise();

    if (item() == 0)
        t->total = 0;
    return total;
}

INLINE void tile_write(__local const tile *t, const memory *m, const step_parameters *step,
                       const sink *to, uint total) {
    UNROLL
    for (int i = 0; i < ITEMS; i++) {
        uint slot = i * THREADS + item();
        if (slot < total) {
            uint2 record = t->records[slot];
            address target = t->runs[bucket_of(to, record.x)] + slot * record_size(to->kind);
            if (record_size(to->kind) == sizeof record)
                *(__global uint2 *)target = record;
            else
                *(__global uint *)target = record.y;
            if (to->kind == TO_EXACT)
                *exact_node(m, step, target) = record.x;
        }
    }
}

INLINE void tile_file(__local tile *t, const memory *m, const step_parameters *step, const sink *to,
                      const uint2 *records, uint present) {
    tile_write(t, m, step, to, tile_sort(t, m, to, records, present));
}

/* A bit for each of the first `count`, which may be negative or more than `most`. */
INLINE uint first_bits(int count, int most) {
    return (1u << clamp(count, 0, most)) - 1;
}

/* Which of this work-item's slots, item() + i * THREADS, are among a tile's first `count`. */
INLINE uint slots_below(uint count) {
    return first_bits((count + THREADS - 1 - item()) / THREADS, ITEMS);
}
