/* Seeding: hashing edges, and filing them in coarse buckets by the end that the round tests.
 * A work-group takes GROUP_EDGES consecutive edges. When memory is short, a pass keeps only a range
 * of the buckets, and further passes hash the edges again: all of them, or those that a bitmap does
 * not show as done. SipHash bounds the speed.
 *
 * An edge that is not done has no use yet for its bit in the bitmap of dead edges. So a pass sets
 * that bit to defer the edges that the next pass will not keep either, and that pass hashes only
 * its own. */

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

/* A bit for each record that this pass keeps. */
INLINE uint kept_by_pass(const step_parameters *step, const uint2 *records) {
    uint present = ALL_ITEMS;
    if (step->columns < COARSE) {
        UNROLL
        for (int i = 0; i < ITEMS; i++)
            present ^= !in_this_pass(step, records[i].x) << i;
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
        tile_file(t, m, &to, records, kept_by_pass(step, records), DENSE);
    }
}

#else

/* Returns a bit for each record that this pass keeps. */
INLINE uint file_seeds(__local tile *t, const memory *m, const step_parameters *step,
                       const sink *to, const uint2 *records) {
    const uint present = kept_by_pass(step, records);
    if (step->columns < COARSE) {
        tile_file(t, m, to, records, present, SPARSE);
        /* Without this, PoCL 3.1 sends every work-item through tile_write() as it did the first. */
        synchronise();
    } else {
        tile_file(t, m, to, records, ALL_ITEMS, DENSE_READING_FIRST);
    }
    return present;
}

INLINE __global ulong *done_bits(const memory *m, const step_parameters *step, uint block) {
    return (__global ulong *)locate(m, step->done_bitmap) + block / BLOCK_EDGES;
}

INLINE __global ulong *dead_bits(const memory *m, uint block) {
    return (__global ulong *)m->dead + block / BLOCK_EDGES;
}

INLINE bool defers_edges(const step_parameters *step) {
    return step->deferred_from != 0 && step->deferred_from < COARSE;
}

INLINE uint to_defer(const step_parameters *step, const uint2 *records) {
    uint deferred = 0;
    UNROLL
    for (int i = 0; i < ITEMS; i++)
        deferred |= (coarse_bucket(records[i].x) >= step->deferred_from) << i;
    return deferred;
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

    ulong done = 0, deferred = 0;
    ROLLED
    for (uint first = 0; first < BLOCK_EDGES; first += ITEMS) {
        uint2 records[ITEMS];
        UNROLL
        for (int i = 0; i < ITEMS; i++) {
            uint edge = block | first | i;
            records[i] = (uint2)(cuckatoo_node(keyed, edge, 0), edge);
        }
        if (kind == TO_INDICES && defers_edges(step))
            deferred |= (ulong)to_defer(step, records) << first;
        done |= (ulong)file_seeds(t, m, step, &to, records) << first;
    }
    if (kind == TO_INDICES && step->deferred_from != 0 && step->first_column == 0)
        *dead_bits(m, block) = deferred;
    if (kind == TO_INDICES && notes_done_edges(step))
        *done_bits(m, step, block) = done;
}

KERNEL(seed_indices) {
    __local tile t;
    const memory m = MEMORY;
    seed_block(&t, &m, &step, sip_start(keys), own_block(&step), TO_INDICES);
}

typedef struct {
    tile t;
    uint notes[2][GROUP_EDGES / 32]; /* the edges that this pass keeps, and those that it defers */
    uint pending, packed;            /* edges in all, and in the tiles so far */
} reseeder;

/* Moves `count` of the block's pending edges into the tile. */
INLINE void pack_pending(__local reseeder *w, uint2 *pending, uint count, uint block, uint first) {
    __local uint *slot = (__local uint *)w->t.records + (atomic_add(&w->packed, count) - first);
    const uint low = min(count, popcount(pending->x));
    ROLLED
    for (uint i = 0; i < low; i++) {
        const uint bit = 31 - clz(pending->x);
        pending->x ^= 1u << bit;
        *slot++ = block + bit;
    }
    ROLLED
    for (uint i = low; i < count; i++) {
        const uint bit = 31 - clz(pending->y);
        pending->y ^= 1u << bit;
        *slot++ = block + 32 + bit;
    }
    synchronise();
}

INLINE void hash_packed(uint2 *records, __local const reseeder *w, uint count, sip_state keyed,
                        uint side) {
    UNROLL
    for (int i = 0; i < ITEMS; i += HASHED_AT_ONCE) {
        UNROLL
        for (int k = i; k < i + HASHED_AT_ONCE; k++)
            records[k] = absent_record();
        if (packed_slot(i, HASHED_AT_ONCE) >= count)
            continue;
        UNROLL
        for (int k = i; k < i + HASHED_AT_ONCE; k++) {
            const uint edge = ((__local const uint *)w->t.records)[packed_slot(k, HASHED_AT_ONCE)];
            records[k] = (uint2)(cuckatoo_node(keyed, edge, side), edge);
        }
    }
}

/* Returns a bit for each of the `filled` records that this pass keeps. */
INLINE uint note_edges(__local reseeder *w, const step_parameters *step, const uint2 *records,
                       uint filled) {
    uint kept = 0;
    UNROLL
    for (int i = 0; i < ITEMS; i++)
        kept |= in_this_pass(step, records[i].x) << i;
    const uint deferred = defers_edges(step) ? to_defer(step, records) : 0;
    const uint noted = (kept | deferred) & filled;
    if (step->done_bitmap != 0) {
        UNROLL
        for (int i = 0; i < ITEMS; i++) {
            if (noted >> i & 1)
                atomic_or(&w->notes[deferred >> i & 1][records[i].y % GROUP_EDGES / 32],
                          1u << records[i].y);
        }
    }
    return kept & filled;
}

/* Files the indices of pending edges. They are packed into the tile before they are hashed, so that
 * no work-item sits out a hash. */
CAPPED_KERNEL(seed_living) {
    __local reseeder w;
    const memory m = MEMORY;
    const sink to = coarse_sink(&m, &step, TO_INDICES);
    const uint block = own_block(&step);
    const ulong dead_before = step.deferred_from != 0 ? *dead_bits(&m, block) : 0;
    const ulong done = step.pending == LIVING_EDGES ? dead_before : *done_bits(&m, &step, block);
    const ulong hashed = ~done & (step.pending == DEFERRED_EDGES ? dead_before : ~dead_before);
    tile_begin(&w.t);
    vstore2(as_uint2(step.keeps_all ? hashed : 0), item(), w.notes[0]);
    vstore2((uint2)0, item(), w.notes[1]);
    if (item() == 0)
        w.pending = w.packed = 0;
    synchronise();

    uint2 pending = as_uint2(hashed);
    uint left = popcount(pending.x) + popcount(pending.y);
    atomic_add(&w.pending, left);
    synchronise();

    /* Every work-item gives each tile an equal share of its own, rounded up. */
    uint tiles = w.pending <= TILE ? 1 : (w.pending + TILE - THREADS - 1) / (TILE - THREADS);
    ROLLED
    for (uint first = 0; tiles > 0; tiles--) {
        const uint own = (left + tiles - 1) / tiles;
        left -= own;
        pack_pending(&w, &pending, own, block, first);
        const uint count = w.packed - first;
        first += count;
        uint2 records[ITEMS];
        hash_packed(records, &w, count, sip_start(keys), step.side);
        uint present = packed_slots_below(count, HASHED_AT_ONCE);
        if (!step.keeps_all)
            present = note_edges(&w, &step, records, present);
        tile_file(&w.t, &m, &to, records, present, SPARSE);
        synchronise();
    }
    if (notes_done_edges(&step))
        *done_bits(&m, &step, block) = done | as_ulong(vload2(item(), w.notes[0]));
    if (step.pending == DEFERRED_EDGES || defers_edges(&step))
        *dead_bits(&m, block) = (dead_before & ~hashed) | as_ulong(vload2(item(), w.notes[1]));
}

#endif

KERNEL(seed_pairs) {
    __local tile t;
    const memory m = MEMORY;
    seed_block(&t, &m, &step, sip_start(keys), own_block(&step), TO_PAIRS);
}
