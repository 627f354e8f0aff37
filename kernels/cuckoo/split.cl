/* Splitting a batch of coarse buckets into fine ones, in the scratch buffer. Memory traffic bounds
 * the speed, except where the nodes must be hashed again. */

typedef enum { PAIRS, INDICES_BY_NODE, INDICES_BY_INDEX } split_kind;

INLINE uint2 load_record(source from, size_t at, bool indices_only) {
    return indices_only ? (uint2)(0, ((__global const uint *)from.records)[at])
                        : ((__global const uint2 *)from.records)[at];
}

/* Loads a step's records: half a tile. */
INLINE void load_step(uint2 *records, source from, uint first, bool indices_only) {
    size_t own = first + item();
    if (first + STEP <= from.count) {
        UNROLL
        for (int i = 0; i < STEP_ITEMS; i++)
            records[i] = load_record(from, own + i * THREADS, indices_only);
        return;
    }
    UNROLL
    for (int i = 0; i < STEP_ITEMS; i++) {
        records[i] = absent_record();
        if (first + item() + i * THREADS < from.count)
            records[i] = load_record(from, own + i * THREADS, indices_only);
    }
}

INLINE void load_tile(uint2 *records, source from, uint first) {
    load_step(records, from, first, false);
    load_step(records + STEP_ITEMS, from, first + STEP, false);
}

INLINE void split_exactly(__local bins *b, const memory *m, const step_parameters *step,
                          sip_state keyed, split_kind kind) {
    const bool indices_only = kind != PAIRS;
    const source from = own_segment(m, step);
    const uint first_bucket = get_group_id(2) * FINE;
    /* Rows differ in size, and the launch has enough groups for the largest. */
    const uint groups = (from.count + step->share - 1) / step->share;
    if (own_group(step) >= groups)
        return;
    const uint stride = groups * STEP;
    uint first = own_group(step) * STEP;
    uint2 next[STEP_ITEMS];
    load_step(next, from, first, indices_only);
    bins_begin(b);

    ROLLED
    for (uint turn = 0; first < from.count; first += stride) {
        uint2 records[STEP_ITEMS];
        UNROLL
        for (int i = 0; i < STEP_ITEMS; i++)
            records[i] = next[i];
        /* The next step's records arrive during this one. */
        load_step(next, from, first + stride, indices_only);
        if (indices_only) {
            UNROLL
            for (int i = 0; i < STEP_ITEMS; i++)
                records[i].x = kind == INDICES_BY_INDEX
                                   ? records[i].y
                                   : cuckatoo_node(keyed, records[i].y, step->side);
        }
        if (first + STEP <= from.count)
            bins_add(b, m, step, first_bucket, records, ALL_ITEMS, &turn);
        else
            bins_add(b, m, step, first_bucket, records, slots_below(from.count - first), &turn);
    }
    bins_end(b, m, step, first_bucket);
}

KERNEL(split_exact) {
    __local bins b;
    const memory m = MEMORY;
    split_exactly(&b, &m, &step, sip_start(keys), PAIRS);
}

#if !CUCKAROO

CAPPED_KERNEL(split_indices) {
    __local bins b;
    const memory m = MEMORY;
    split_exactly(&b, &m, &step, sip_start(keys), INDICES_BY_NODE);
}

KERNEL(split_losers) {
    __local bins b;
    const memory m = MEMORY;
    split_exactly(&b, &m, &step, sip_start(keys), INDICES_BY_INDEX);
}

#endif

/* A work-group takes one tile. */
INLINE void split_tile(__local tile *t, const memory *m, const step_parameters *step) {
    const source from = own_segment(m, step);
    const sink to = folded_sink(m, step, get_group_id(2));
    const uint first = min(own_group(step) * TILE, from.count);
    uint2 records[ITEMS];
    load_tile(records, from, first);
    tile_begin(t);
    synchronise();
    tile_file(t, m, &to, records, slots_below(from.count - first), DENSE_READING_FIRST);
}

KERNEL(split_folded) {
    __local tile t;
    const memory m = MEMORY;
    split_tile(&t, &m, &step);
}
