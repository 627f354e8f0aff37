/* Trimming: a work-group marks the nodes of one fine bucket in local memory, drops the edges that
 * meet no other, and files the rest in coarse buckets by their other end.
 *
 * The marks come in pairs of bits. In Cuckatoo these are a node and its twin; in Cuckaroo, "seen"
 * and "seen again". Either way an edge sets its own bit, and lives if the other is set. */

#define EXACT_WORDS ((1u << (NODE_BITS + CUCKAROO)) / 32)
#define CHUNK 8 /* records that a work-item loads at once from an exact bucket */

INLINE void mark(__local uint *marks, uint position) {
    uint bit = 1u << (position % 32);
    uint before = atomic_or(&marks[position / 32], bit);
    if (CUCKAROO && (before & bit))
        atomic_or(&marks[position / 32], bit << 1);
}

INLINE uint is_met(__local const uint *marks, uint position) {
    return marks[position / 32] >> ((position ^ 1) % 32) & 1;
}

/* Takes the bucket's size, and leaves its counter ready for the next batch. Synchronises. */
INLINE uint take_fine_count(const memory *m, const step_parameters *step, __local uint *shared) {
    if (item() == 0) {
        uint counter = step->fine_counters + get_group_id(0);
        *shared = records_held(m, counter, step->capacity);
        m->counts[counter] = 0;
    }
    synchronise();
    return *shared;
}

typedef struct {
    __global const ushort8 *nodes;
    __global const uint8 *others;
    uint count;
    uint high_bits; /* of each node in the bucket */
} exact_bucket;

INLINE uint exact_position(uint node) {
    return (node & ((1u << NODE_BITS) - 1)) << CUCKAROO;
}

INLINE void unpack(uint *words, uint8 packed) {
    vstore8(packed, 0, words);
}

INLINE uint chunk_bits(const exact_bucket *b, uint chunk) {
    return first_bits(b->count - chunk * CHUNK, CHUNK);
}

/* Opens the group's bucket, and marks its nodes. */
INLINE exact_bucket mark_exact(__local tile *t, __local uint *marks, const memory *m,
                               const step_parameters *step) {
    tile_begin(t);
    for (uint i = item(); i < EXACT_WORDS; i += THREADS)
        marks[i] = 0;
    address others = fine_records(m, step, TO_EXACT, get_group_id(0));
    exact_bucket b = {(__global const ushort8 *)exact_node(m, step, others),
                      (__global const uint8 *)others, take_fine_count(m, step, t->cursors),
                      (step->first_column * FINE + (uint)get_group_id(0)) << NODE_BITS};

    uint chunks = (b.count + CHUNK - 1) / CHUNK;
    ushort8 next = item() < chunks ? b.nodes[item()] : (ushort8)0;
    for (uint chunk = item(); chunk < chunks; chunk += THREADS) {
        uint nodes[CHUNK];
        unpack(nodes, convert_uint8(next));
        if (chunk + THREADS < chunks)
            next = b.nodes[chunk + THREADS];
        uint present = chunk_bits(&b, chunk);
        UNROLL
        for (int i = 0; i < CHUNK; i++) {
            if (present >> i & 1)
                mark(marks, exact_position(nodes[i]));
        }
    }
    synchronise();
    return b;
}

/* Loads a chunk as (what rode along, node). Past the bucket's end the records mean nothing. */
INLINE void load_chunk(uint2 *records, const exact_bucket *b, uint chunk) {
    uint nodes[CHUNK];
    uint others[CHUNK];
    bool inside = chunk * CHUNK < b->count;
    unpack(nodes, convert_uint8(inside ? b->nodes[chunk] : (ushort8)0));
    unpack(others, inside ? b->others[chunk] : (uint8)0);
    UNROLL
    for (int i = 0; i < CHUNK; i++)
        records[i] = (uint2)(others[i], b->high_bits | nodes[i]);
}

INLINE uint chunk_met(const uint2 *records, __local const uint *marks) {
    uint met = 0;
    UNROLL
    for (int i = 0; i < CHUNK; i++)
        met |= is_met(marks, exact_position(records[i].y)) << i;
    return met;
}

/* Files the survivors by what rode along; or, with `losers`, the others' indices by index. */
INLINE void trim_plainly(__local tile *t, __local uint *marks, const memory *m,
                         const step_parameters *step, bool losers) {
    const sink to = coarse_sink(m, step, losers ? TO_INDICES : TO_PAIRS);
    const exact_bucket b = mark_exact(t, marks, m, step);
    uint2 records[ITEMS];
    UNROLL
    for (int j = 0; j < ITEMS / CHUNK; j++)
        load_chunk(records + j * CHUNK, &b, j * THREADS + item());

    ROLLED
    for (uint first = 0; first < b.count; first += TILE) {
        uint present = 0;
        UNROLL
        for (int j = 0; j < ITEMS / CHUNK; j++) {
            uint filled = chunk_bits(&b, first / CHUNK + j * THREADS + item());
            if (filled) {
                uint met = chunk_met(records + j * CHUNK, marks);
                present |= ((losers ? ~met : met) & filled) << j * CHUNK;
            }
        }
        if (losers) {
            UNROLL
            for (int i = 0; i < ITEMS; i++)
                records[i].y = records[i].x;
        }
        uint total = tile_sort(t, m, &to, records, present);
        UNROLL
        for (int j = 0; j < ITEMS / CHUNK; j++)
            load_chunk(records + j * CHUNK, &b, (first + TILE) / CHUNK + j * THREADS + item());
        tile_write(t, m, step, &to, total);
    }
}

/* For buckets that hold both ends of each edge. Memory traffic bounds it. */
KERNEL(trim_exact) {
    __local tile t;
    __local uint marks[EXACT_WORDS];
    const memory m = MEMORY;
    trim_plainly(&t, marks, &m, &step, false);
}

/* In late rounds a bucket of one tile spans more nodes than there are marks, so the nodes are
 * hashed onto them. A collision only spares an edge for now: the next round has another salt. */
INLINE uint folded_position(uint node, uint salt) {
    uint pair = mul_hi((node >> TWIN) * salt, (uint)(TILE * sizeof(uint2) * 8 / 2));
    return 2 * pair | (node & TWIN);
}

/* The bucket stays in registers, so the tile's own memory can hold the marks. */
KERNEL(trim_folded) {
    __local tile t __attribute__((aligned(16)));
    __local uint *marks = (__local uint *)t.records;
    const memory m = MEMORY;
    const sink to = coarse_sink(&m, &step, TO_PAIRS);
    tile_begin(&t);
    UNROLL
    for (int i = 0; i < ITEMS / 2; i++)
        ((__local uint4 *)marks)[i * THREADS + item()] = 0;
    const source from = {fine_records(&m, &step, TO_FOLDED, get_group_id(0)),
                         take_fine_count(&m, &step, t.cursors)};
    uint2 records[ITEMS];
    load_records(records, from, 0, false);

    uint filled = slots_below(from.count);
    UNROLL
    for (int i = 0; i < ITEMS; i++) {
        if (filled >> i & 1)
            mark(marks, folded_position(records[i].x, step.salt));
    }
    synchronise();

    uint met = 0;
    UNROLL
    for (int i = 0; i < ITEMS; i++) {
        met |= is_met(marks, folded_position(records[i].x, step.salt)) << i;
        records[i] = records[i].yx;
    }
    tile_file(&t, &m, &step, &to, records, met & filled);
}

#if !CUCKAROO

/* A work-item's way through an exact bucket. */
typedef struct {
    uint chunk;
    uint waiting; /* survivors of that chunk for which the last tile had no room */
} reading;

/* Packs survivors into the tile until it is full or this work-item's chunks are spent. */
INLINE void pack_survivors(__local tile *t, __local uint *offered, __local const uint *marks,
                           const exact_bucket *b, reading *at) {
    for (; at->chunk * CHUNK < b->count; at->chunk += THREADS) {
        uint2 records[CHUNK];
        load_chunk(records, b, at->chunk);
        if (!at->waiting)
            at->waiting = chunk_met(records, marks) & chunk_bits(b, at->chunk);
        uint slot = atomic_add(offered, popcount(at->waiting));
        UNROLL
        for (int i = 0; i < CHUNK; i++) {
            if ((at->waiting >> i & 1) && slot < TILE) {
                t->records[slot++] = records[i];
                at->waiting &= ~(1u << i);
            }
        }
        if (at->waiting)
            return;
    }
}

/* For buckets that hold indices: the survivors' other end must be hashed, which bounds the speed.
 * They are packed first, so that no work-item sits out a hash. */
INLINE void trim_and_hash(__local tile *t, __local uint *marks, __local uint *offered,
                          const memory *m, const step_parameters *step, sip_state keyed,
                          sink_kind kind) {
    const sink to = coarse_sink(m, step, kind);
    if (item() == 0)
        *offered = 0;
    const exact_bucket b = mark_exact(t, marks, m, step);
    reading at = {item(), 0};
    uint count;
    do {
        pack_survivors(t, offered, marks, &b, &at);
        synchronise();

        count = *offered;
        uint present = slots_below(count);
        uint2 records[ITEMS];
        UNROLL
        for (int i = 0; i < ITEMS; i++) {
            records[i] = 0;
            if (present >> i & 1) {
                uint2 packed = t->records[i * THREADS + item()];
                records[i] = (uint2)(cuckatoo_node(keyed, packed.x, step->side ^ 1),
                                     kind == TO_PAIRS ? packed.y : packed.x);
            }
        }
        tile_file(t, m, step, &to, records, present);
        if (item() == 0)
            *offered = 0;
        synchronise();
    } while (count > TILE);
}

KERNEL(trim_to_pairs) {
    __local tile t;
    __local uint marks[EXACT_WORDS];
    __local uint offered;
    const memory m = MEMORY;
    trim_and_hash(&t, marks, &offered, &m, &step, sip_start(keys, &step), TO_PAIRS);
}

KERNEL(trim_to_indices) {
    __local tile t;
    __local uint marks[EXACT_WORDS];
    __local uint offered;
    const memory m = MEMORY;
    trim_and_hash(&t, marks, &offered, &m, &step, sip_start(keys, &step), TO_INDICES);
}

/* With no room for the survivors, the losers are filed by index for bury(). */
KERNEL(trim_to_losers) {
    __local tile t;
    __local uint marks[EXACT_WORDS];
    const memory m = MEMORY;
    trim_plainly(&t, marks, &m, &step, true);
}

/* Marks the losers dead. A coarse bucket's share of the bitmap stays in the cache, where atomics
 * are six times as fast. */
KERNEL(bury) {
    const memory m = MEMORY;
    const source from = own_segment(&m, &step);
    for (uint i = get_global_id(0); i < from.count; i += get_global_size(0)) {
        uint edge = ((__global const uint *)from.records)[i];
        atomic_or(&dead[edge / 32], 1u << (edge % 32));
    }
}

#endif
