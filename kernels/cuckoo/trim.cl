/* Trimming an exact fine bucket. A work-group marks its nodes, reads it again, and files the edges
 * that meet another in coarse buckets by their other end. */

#define STRIPE (THREADS * CHUNK) /* records that the group loads at once */
#define TILE_CHUNKS (ITEMS / CHUNK)
#define MAX_CHUNKS (2 * TILE_CHUNKS)

typedef enum {
    KEEP_PAIRS,      /* y is the other end */
    HASH_TO_PAIRS,   /* y is the index, for the last time */
    HASH_TO_INDICES, /* y is the index, and stays so */
    KEEP_LOSERS,     /* y is the index, and the edges that meet none are filed by it */
} trim_kind;

typedef struct {
    tile t;
    uint marks[EXACT_WORDS];
    uint packed; /* slots of the tile that were asked for */
} trimmer;

/* Loads the work-item's chunk of each of `count` stripes. */
INLINE void load_stripes(chunk *own, const exact_bucket *b, uint first, uint count) {
    const uint start = first + item() * CHUNK;
    const bool in_front = first + count * STRIPE <= min(b->front, b->count);
    UNROLL
    for (int j = 0; j < MAX_CHUNKS; j++) {
        if (j < count && in_front)
            own[j] = chunk_at(b, (size_t)start + j * STRIPE);
    }
    if (in_front)
        return;
    UNROLL
    for (int j = 0; j < MAX_CHUNKS; j++) {
        if (j < count && first + j * STRIPE < b->count)
            own[j] = chunk_at(b, position_of(b, start + j * STRIPE));
    }
}

/* A bit for each record of those chunks that is to be filed. */
INLINE uint choose(__local const uint *marks, const chunk *own, const exact_bucket *b, uint first,
                   uint count, trim_kind kind) {
    const uint records = min(b->count - first, count * STRIPE);
    uint met = 0;
    UNROLL
    for (int j = 0; j < MAX_CHUNKS; j++) {
        if (j >= count || j * STRIPE >= records)
            continue;
        UNROLL
        for (int i = 0; i < CHUNK; i++) {
            const uint others = mark_positions(word_of(own[j].nodes.xyxy, i / 2)) ^ 0x10001;
            met = collect_mark(met, marks[mark_word(others, i)], others >> i % 2 * 16);
        }
    }
    met >>= 32 - (records + STRIPE - 1) / STRIPE * CHUNK;
    return (kind == KEEP_LOSERS ? ~met : met) & packed_slots_below(records, CHUNK);
}

INLINE uint2 y_and_node(const chunk *own, int i) {
    return (uint2)(word_of(own[i / CHUNK].others, i % CHUNK),
                   node_of(own[i / CHUNK].nodes.xyxy, i % CHUNK));
}

INLINE uint2 to_file(uint2 held, trim_kind kind, const step_parameters *step, sip_state keyed) {
    uint node = (step->first_column * FINE + own_bucket(step)) << NODE_BITS | held.y;
    if (kind == KEEP_PAIRS || kind == KEEP_LOSERS)
        return (uint2)(held.x, kind == KEEP_PAIRS ? node : held.x);
    return (uint2)(cuckatoo_node(keyed, held.x, step->side ^ 1),
                   kind == HASH_TO_PAIRS ? node : held.x);
}

/* Memory traffic bounds this way, which sorts each tile of the bucket as it comes. */
INLINE void file_directly(__local trimmer *w, const memory *m, const step_parameters *step,
                          const exact_bucket *b, const sink *to, chunk *own, sip_state keyed,
                          trim_kind kind) {
    ROLLED
    for (uint first = 0; first < b->count; first += TILE) {
        uint chosen = choose(w->marks, own, b, first, TILE_CHUNKS, kind);
        uint2 records[ITEMS];
        UNROLL
        for (int i = 0; i < ITEMS; i++)
            records[i] = to_file(y_and_node(own, i), kind, step, keyed);
        uint total = tile_sort(&w->t, m, to, records, chosen, SPARSE);
        load_stripes(own, b, first + TILE, TILE_CHUNKS);
        tile_write(&w->t, to, total);
    }
}

/* Returns how many records the group chose. If that is over a tile, not all are in it. */
INLINE uint pack(__local trimmer *w, const chunk *own, uint chosen, trim_kind kind) {
    uint slot = atomic_add(&w->packed, popcount(chosen));
    chosen = slot + popcount(chosen) <= TILE ? chosen : 0;
    UNROLL
    for (int j = 0; j < MAX_CHUNKS; j++) {
        if (j >= TILE_CHUNKS && chosen >> j * CHUNK == 0)
            continue;
        UNROLL
        for (int i = j * CHUNK; i < (j + 1) * CHUNK; i++) {
            if (chosen >> i & 1 && kind == HASH_TO_PAIRS)
                w->t.records[slot++] = y_and_node(own, i);
            else if (chosen >> i & 1)
                ((__local uint *)w->t.records)[slot++] = y_and_node(own, i).x;
        }
    }
    synchronise();
    return w->packed;
}

INLINE uint2 unpack(__local const trimmer *w, uint slot, trim_kind kind) {
    if (kind == HASH_TO_PAIRS)
        return w->t.records[slot];
    return (uint2)(((__local const uint *)w->t.records)[slot], 0);
}

/* This way first packs the chosen records of as many stripes as nearly fill a tile, so that no
 * work-item sits out a hash, and runs are long. If they overfill it, it takes fewer stripes. */
INLINE void file_packed(__local trimmer *w, const memory *m, const step_parameters *step,
                        const exact_bucket *b, const sink *to, chunk *own, sip_state keyed,
                        trim_kind kind) {
    uint stripes = step->chunks;
    ROLLED
    for (uint first = 0; first < b->count;) {
        uint count = pack(w, own, choose(w->marks, own, b, first, stripes, kind), kind);
        bool fits = count <= TILE;
        count = fits ? count : 0;
        uint2 records[ITEMS];
        UNROLL
        for (int i = 0; i < ITEMS; i += HASHED_AT_ONCE) {
            UNROLL
            for (int k = i; k < i + HASHED_AT_ONCE; k++)
                records[k] = absent_record();
            if (packed_slot(i, HASHED_AT_ONCE) >= count)
                continue;
            UNROLL
            for (int k = i; k < i + HASHED_AT_ONCE; k++)
                records[k] =
                    to_file(unpack(w, packed_slot(k, HASHED_AT_ONCE), kind), kind, step, keyed);
        }
        uint total = tile_sort(&w->t, m, to, records, packed_slots_below(count, HASHED_AT_ONCE),
                               DENSE_READING_FIRST);
        first += fits ? stripes * STRIPE : 0;
        stripes = fits ? step->chunks : TILE_CHUNKS;
        UNROLL
        for (int j = 0; j < MAX_CHUNKS; j++)
            own[j] = (chunk){0, 0};
        load_stripes(own, b, first, stripes);
        tile_write(&w->t, to, total);
        if (item() == 0)
            w->packed = 0;
        synchronise();
    }
}

INLINE void trim(__local trimmer *w, const memory *m, const step_parameters *step, sip_state keyed,
                 trim_kind kind) {
    const exact_bucket b = open_bucket(m, step);
    const bool to_pairs = kind == KEEP_PAIRS || kind == HASH_TO_PAIRS;
    const bool direct = kind == KEEP_PAIRS;
    const sink to = coarse_sink(m, step, to_pairs ? TO_PAIRS : TO_INDICES);
    chunk own[MAX_CHUNKS] = {0};
    load_stripes(own, &b, 0, direct ? TILE_CHUNKS : step->chunks);
    tile_begin(&w->t);
    if (item() == 0)
        w->packed = 0;
    mark_bucket(w->marks, &b, m, step);
    synchronise();
    if (direct)
        file_directly(w, m, step, &b, &to, own, keyed, kind);
    else
        file_packed(w, m, step, &b, &to, own, keyed, kind);
}

#define TRIM_KERNEL(head, kind)                                                                    \
    head {                                                                                         \
        __local trimmer w;                                                                         \
        const memory m = MEMORY;                                                                   \
        trim(&w, &m, &step, sip_start(keys), kind);                                                \
    }

#if CUCKAROO

TRIM_KERNEL(CAPPED_KERNEL(trim_exact), KEEP_PAIRS)

#else

TRIM_KERNEL(KERNEL(trim_exact), KEEP_PAIRS)
TRIM_KERNEL(KERNEL(trim_to_pairs), HASH_TO_PAIRS)
TRIM_KERNEL(KERNEL(trim_to_indices), HASH_TO_INDICES)
TRIM_KERNEL(KERNEL(trim_to_losers), KEEP_LOSERS)

/* A bucket of losers that were split by index: its marks are a piece of the bitmap of dead edges.
 */
KERNEL(bury) {
    __local uint marks[EXACT_WORDS];
    const memory m = MEMORY;
    const exact_bucket b = open_bucket(&m, &step);
    mark_bucket(marks, &b, &m, &step);
    synchronise();
    __global uint *piece = dead + (step.first_column * FINE + own_bucket(&step)) * EXACT_WORDS;
    for (uint i = item(); i < EXACT_WORDS; i += THREADS)
        piece[i] |= marks[i];
}

#endif
