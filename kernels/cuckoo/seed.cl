/* Seeding: hashing edges, and filing them in coarse buckets by the end that the round tests.
 * A work-group takes GROUP_EDGES consecutive edges. When memory is short, a pass keeps only a range
 * of the buckets, and further passes hash the edges again: all of them, or those that a bitmap does
 * not show as done. SipHash bounds the speed. */

#define GROUP_EDGES (THREADS * BLOCK_EDGES)

/* The groups take their edges in a scrambled order. Otherwise every bucket would be nearly sorted
 * by index, and a tile of losers would crowd into a few buckets. */
INLINE uint block_from(uint in_order) {
    return (in_order * 0x9e3779b9u & NODE_MASK) + item() * BLOCK_EDGES;
}

INLINE uint own_block(const step_parameters *step) {
    return block_from(step->first_edge + get_group_id(0) * GROUP_EDGES);
}

INLINE uint in_this_pass(const step_parameters *step, uint node) {
    return coarse_bucket(node) - step->first_column < step->columns;
}

/* Returns a bit for each record that this pass keeps. */
INLINE uint file_seeds(__local tile *t, const memory *m, const step_parameters *step,
                       const sink *to, const uint2 *records) {
    uint present = ALL_ITEMS;
    if (step->columns < COARSE) {
        UNROLL
        for (int i = 0; i < ITEMS; i++)
            present ^= !in_this_pass(step, records[i].x) << i;
        tile_file(t, m, to, records, present, true);
        /* Without this, PoCL 3.1 sends every work-item through tile_write() as it did the first. */
        synchronise();
    } else {
        tile_file(t, m, to, records, ALL_ITEMS, false);
    }
    return present;
}

#if CUCKAROO

/* Files (U, V). No edge is known until its block's last hash is, so the outputs wait in private
 * memory. */
INLINE void seed_block(__local tile *t, const memory *m, const step_parameters *step,
                       sip_state chain, uint block, sink_kind kind) {
    const sink to = coarse_sink(m, step, kind);
    tile_begin(t);
    synchronise();

    ulong outputs[BLOCK_EDGES];
    ROLLED
    for (uint i = 0; i < BLOCK_EDGES; i++)
        outputs[i] = sip_step(&chain, block + i);
    ulong last = outputs[BLOCK_EDGES - 1];

    /* Backwards, since the latest outputs are the likeliest to be in the cache. */
    ROLLED
    for (int first = BLOCK_EDGES - ITEMS; first >= 0; first -= ITEMS) {
        uint2 records[ITEMS];
        UNROLL
        for (int i = 0; i < ITEMS; i++)
            records[i] = cuckaroo_nodes(outputs[first + i], last, first + i);
        file_seeds(t, m, step, &to, records);
    }
}

#else

INLINE __global ulong *done_bits(const memory *m, const step_parameters *step, uint block) {
    return (__global ulong *)locate(m, step->done_bitmap) + block / BLOCK_EDGES;
}

INLINE bool notes_done_edges(const step_parameters *step) {
    return step->done_bitmap != 0 && step->first_column + step->columns < COARSE;
}

/* Files (U, index), or the index alone in half the memory. V is hashed later, for the edges that
 * survive the first round. */
INLINE void seed_block(__local tile *t, const memory *m, const step_parameters *step,
                       sip_state keyed, uint block, sink_kind kind) {
    const sink to = coarse_sink(m, step, kind);
    tile_begin(t);
    synchronise();

    ulong done = 0;
    ROLLED
    for (uint first = 0; first < BLOCK_EDGES; first += ITEMS) {
        uint2 records[ITEMS];
        UNROLL
        for (int i = 0; i < ITEMS; i++) {
            uint edge = block | first | i;
            records[i] = (uint2)(cuckatoo_node(keyed, edge, 0), edge);
        }
        done |= (ulong)file_seeds(t, m, step, &to, records) << first;
    }
    if (kind == TO_INDICES && notes_done_edges(step))
        *done_bits(m, step, block) = done;
}

KERNEL(seed_indices) {
    __local tile t;
    const memory m = MEMORY;
    seed_block(&t, &m, &step, sip_start(keys), own_block(&step), TO_INDICES);
}

/* Files the indices of the edges that are not dead or done. They are packed into the tile before
 * they are hashed, so that no work-item sits out a hash. */
KERNEL(seed_living) {
    __local tile t;
    __local uint living_count;
    __local uint done[GROUP_EDGES / 32];
    const memory m = MEMORY;
    const sink to = coarse_sink(&m, &step, TO_INDICES);
    tile_begin(&t);
    if (item() == 0)
        living_count = 0;
    synchronise();

    uint block = own_block(&step);
    uint2 living = ~as_uint2(step.done_bitmap != 0 && step.first_column > 0
                                 ? *done_bits(&m, &step, block)
                                 : ((__global const ulong *)dead)[block / BLOCK_EDGES]);
    vstore2(~living, item(), done);
    uint rank = atomic_add(&living_count, popcount(living.x) + popcount(living.y));
    synchronise();

    /* Equal shares, so that the last tile is not nearly empty. */
    uint total = living_count;
    uint tiles = max((total + TILE - 1) / TILE, 1u);
    uint share = (total + tiles - 1) / tiles;
    __local uint *packed = (__local uint *)t.records;
    ROLLED
    for (uint first = 0; first < total; first += share) {
        for (; living.x != 0 && rank < first + share; living.x &= living.x - 1)
            packed[rank++ - first] = block + 31 - clz(living.x & -living.x);
        for (; living.y != 0 && rank < first + share; living.y &= living.y - 1)
            packed[rank++ - first] = block + 63 - clz(living.y & -living.y);
        synchronise();

        uint2 records[ITEMS];
        uint filled = slots_below(min(share, total - first));
        uint present = 0;
        UNROLL
        for (int i = 0; i < ITEMS; i++) {
            records[i] = absent_record();
            if (filled >> i & 1) {
                uint edge = packed[i * THREADS + item()];
                records[i] = (uint2)(cuckatoo_node(sip_start(keys), edge, step.side), edge);
                present |= in_this_pass(&step, records[i].x) << i;
            }
        }
        if (notes_done_edges(&step)) {
            UNROLL
            for (int i = 0; i < ITEMS; i++) {
                if (present >> i & 1)
                    atomic_or(&done[records[i].y % GROUP_EDGES / 32], 1u << records[i].y % 32);
            }
        }
        tile_file(&t, &m, &to, records, present, true);
        synchronise();
    }
    if (notes_done_edges(&step))
        *done_bits(&m, &step, block) = as_ulong(vload2(item(), done));
}

#endif

KERNEL(seed_pairs) {
    __local tile t;
    const memory m = MEMORY;
    seed_block(&t, &m, &step, sip_start(keys), own_block(&step), TO_PAIRS);
}
