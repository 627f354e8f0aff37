/* Splitting a batch of coarse buckets into fine ones, in the scratch buffer. Memory traffic bounds
 * the speed, except where the nodes must be hashed again. */

INLINE void load_records(uint2 *records, source from, uint first, bool indices_only) {
    UNROLL
    for (int i = 0; i < ITEMS; i++) {
        uint at = first + i * THREADS + item();
        records[i] = 0;
        if (at < from.count && indices_only)
            records[i].y = ((__global const uint *)from.records)[at];
        else if (at < from.count)
            records[i] = ((__global const uint2 *)from.records)[at];
    }
}

INLINE void split(__local tile *t, const memory *m, const step_parameters *step, sip_state keyed,
                  bool indices_only, sink_kind kind) {
    const source from = own_segment(m, step);
    const sink to = fine_sink(m, step, kind, get_group_id(2));
    const uint stride = get_num_groups(0) * TILE;
    uint first = get_group_id(0) * TILE;
    uint2 records[ITEMS];
    load_records(records, from, first, indices_only);
    tile_begin(t);
    synchronise();

    ROLLED
    for (; first < from.count; first += stride) {
        if (indices_only) {
            UNROLL
            for (int i = 0; i < ITEMS; i++)
                records[i].x = cuckatoo_node(keyed, records[i].y, step->side);
        }
        uint total = tile_sort(t, m, &to, records, slots_below(from.count - first));
        /* The next tile arrives while this one leaves. */
        load_records(records, from, first + stride, indices_only);
        tile_write(t, m, step, &to, total);
    }
}

KERNEL(split_exact) {
    __local tile t;
    const memory m = MEMORY;
    split(&t, &m, &step, sip_start(keys, &step), false, TO_EXACT);
}

KERNEL(split_folded) {
    __local tile t;
    const memory m = MEMORY;
    split(&t, &m, &step, sip_start(keys, &step), false, TO_FOLDED);
}

#if !CUCKAROO

KERNEL(split_indices) {
    __local tile t;
    const memory m = MEMORY;
    split(&t, &m, &step, sip_start(keys, &step), true, TO_EXACT);
}

#endif
