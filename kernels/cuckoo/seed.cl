/* Seeding: hashing edges, and filing them in coarse buckets by the end that the round tests.
 * A work-group takes THREADS * BLOCK_EDGES consecutive edges. When memory is short, a pass keeps
 * only a range of the buckets, and further passes hash the edges again. SipHash bounds the speed.
 */

/* The groups take their edges in a scrambled order. Otherwise every bucket would be nearly sorted
 * by index, and a tile of losers would crowd into a few buckets. */
INLINE uint own_block(const step_parameters *step) {
    uint in_order = step->first_edge + get_group_id(0) * THREADS * BLOCK_EDGES;
    return (in_order * 0x9e3779b9u & NODE_MASK) + item() * BLOCK_EDGES;
}

INLINE uint in_this_pass(const step_parameters *step, uint node) {
    return coarse_bucket(node) - step->first_column < step->columns;
}

INLINE void file_seeds(__local tile *t, const memory *m, const step_parameters *step,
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
}

#if CUCKAROO

/* Files (U, V). No edge is known until its block's last hash is, so the outputs wait in private
 * memory. */
KERNEL(seed_pairs) {
    __local tile t;
    const memory m = MEMORY;
    const sink to = coarse_sink(&m, &step, TO_PAIRS);
    tile_begin(&t);
    synchronise();

    uint block = own_block(&step);
    sip_state chain = sip_start(keys);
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
        file_seeds(&t, &m, &step, &to, records);
    }
}

#else

INLINE void seed_every_edge(__local tile *t, const memory *m, const step_parameters *step,
                            sip_state keyed, sink_kind kind) {
    const sink to = coarse_sink(m, step, kind);
    tile_begin(t);
    synchronise();

    uint block = own_block(step);
    ROLLED
    for (uint first = 0; first < BLOCK_EDGES; first += ITEMS) {
        uint2 records[ITEMS];
        UNROLL
        for (int i = 0; i < ITEMS; i++) {
            uint edge = block | first | i;
            records[i] = (uint2)(cuckatoo_node(keyed, edge, 0), edge);
        }
        file_seeds(t, m, step, &to, records);
    }
}

/* Files (U, index). V is hashed later, for the edges that survive the first round. */
KERNEL(seed_pairs) {
    __local tile t;
    const memory m = MEMORY;
    seed_every_edge(&t, &m, &step, sip_start(keys), TO_PAIRS);
}

/* Files the index alone, in half the memory. */
KERNEL(seed_indices) {
    __local tile t;
    const memory m = MEMORY;
    seed_every_edge(&t, &m, &step, sip_start(keys), TO_INDICES);
}

/* Files the indices of the edges that are not marked dead. They are packed into the tile before
 * they are hashed, so that no work-item sits out a hash. */
KERNEL(seed_living) {
    __local tile t;
    __local uint living_count;
    const memory m = MEMORY;
    const sink to = coarse_sink(&m, &step, TO_INDICES);
    tile_begin(&t);
    if (item() == 0)
        living_count = 0;
    synchronise();

    uint block = own_block(&step);
    uint2 living = ~((__global const uint2 *)dead)[block / BLOCK_EDGES];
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
        tile_file(&t, &m, &to, records, present, true);
        synchronise();
    }
}

#endif
