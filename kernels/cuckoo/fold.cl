/* Trimming in the late rounds, where a fine bucket is one tile. It spans more nodes than there are
 * marks, so the nodes are folded onto them by a hash. A collision only spares an edge for now: the
 * next round has another salt. */

INLINE uint folded_position(uint node, uint salt) {
    uint pair = mul_hi((node >> TWIN) * salt, (uint)(TILE * sizeof(uint2) * 8 / 2));
    return 2 * pair | (node & TWIN);
}

/* The bucket stays in registers, so the tile's own memory can hold the marks. */
INLINE void trim_tile(__local tile *t, const memory *m, const step_parameters *step) {
    __local uint *marks = (__local uint *)t->records;
    const uint counter = step->fine_counters + own_bucket(step);
    const source from = {folded_records(m, own_bucket(step)), records_held(m, counter, TILE)};
    const sink to = coarse_sink(m, step, TO_PAIRS);
    uint2 records[ITEMS];
    load_tile(records, from, 0);
    tile_begin(t);
    UNROLL
    for (int i = 0; i < ITEMS / 2; i++)
        ((__local uint4 *)marks)[i * THREADS + item()] = 0;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (item() == 0)
        m->counts[counter] = 0;

    const uint filled = slots_below(from.count);
    UNROLL
    for (int i = 0; i < ITEMS; i++) {
        const uint position = folded_position(records[i].x, step->salt);
        if (filled >> i & 1)
            mark(&marks[position / 32], position);
    }
    synchronise();

    uint met = 0;
    UNROLL
    for (int i = 0; i < ITEMS; i++) {
        const uint position = folded_position(records[i].x, step->salt);
        met = collect_mark(met, marks[position / 32], position ^ 1);
        records[i] = records[i].yx;
    }
    tile_file(t, m, &to, records, met >> (32 - ITEMS) & filled, DENSE_READING_FIRST);
}

KERNEL(trim_folded) {
    __local tile t;
    const memory m = MEMORY;
    trim_tile(&t, &m, &step);
}
