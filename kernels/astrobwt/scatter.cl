/* The sort's first pass: filing each suffix in a bucket by its first five bytes.
 *
 * Those bytes, as a fraction of 1, are multiplied by the number of buckets. The whole part is the
 * bucket, and 32 bits of the rest are the key, so that keys are even within a bucket and their
 * order never contradicts the suffixes'. A record is that key, and the preceding byte below the
 * position. A work-group sorts a tile in local memory, so as to write each bucket's run in one
 * piece. */

#define TILE (THREADS * ITEMS)

typedef struct {
    uint2 records[TILE];     /* y holds the bucket above the position within the tile */
    uint slots[MAX_BUCKETS]; /* how many records a bucket has, and then its first slot */
    uint runs[MAX_BUCKETS];  /* the record in slot i goes i records after this one */
    uint total;
} tile;

#define BUCKET_SHIFT 20

INLINE uint buckets_for(uint size) {
    return (size + BUCKET_MEAN - 1) / BUCKET_MEAN;
}

INLINE __global uint2 *own_records(__global uint2 *records, const sort_step *step) {
    return records + get_group_id(1) * step->buckets * BUCKET_ROOM;
}

/* The four bytes from byte `at` of big-endian words. */
INLINE uint word_from(const uint *words, int at) {
    return at % 4 == 0 ? words[at / 4] : funnel(words[at / 4], words[at / 4 + 1], at % 4 * 8);
}

/* The records of the ITEMS suffixes from `text` on. */
INLINE void make_records(uint2 *own, __global const uchar *text, uint buckets) {
    uint words[ITEMS / 4 + 2];
    UNROLL
    for (int i = 0; i < ITEMS / 4 + 2; i++)
        words[i] = swap_bytes(((__global const uint *)text)[i - 1]);
    UNROLL
    for (int i = 0; i < ITEMS; i++) {
        const uint fifth = word_from(words, i + 5) & 0xff;
        const ulong scaled = (ulong)word_from(words, i + 4) * buckets + (fifth * buckets >> 8);
        own[i] = (uint2)(scaled, (uint)(scaled >> 32) << BUCKET_SHIFT | (item() * ITEMS + i) << 8 |
                                     (word_from(words, i) & 0xff));
    }
}

/* Runs may lie in the tile in any order, so an atomic does the work of a prefix sum. A run that
 * does not fit is counted, and spoils only its own hash. */
INLINE void reserve(__local tile *t, uint bucket, __global uint *counts,
                    __global batch_report *report) {
    const uint size = t->slots[bucket];
    const uint slot = t->slots[bucket] = atomic_add(&t->total, size);
    uint at = atomic_add(&counts[bucket], size);
    if (at + size > BUCKET_ROOM) {
        atomic_add(&report->overflows, size);
        at = 0;
    }
    t->runs[bucket] = bucket * BUCKET_ROOM + at - slot;
}

KERNEL(scatter, THREADS) {
    __local tile t;
    const uint size = SORTED_HASH.size;
    const uint start = get_group_id(0) * TILE;
    if (start >= size)
        return;
    const uint buckets = buckets_for(size);
    const uint first = start + item() * ITEMS;
    const int present = size - first;
    uint2 own[ITEMS];
    make_records(own, own_text(texts, &step) + (present > 0 ? first : 0), buckets);
    t.slots[item()] = t.slots[THREADS + item()] = 0;
    if (item() == 0)
        t.total = 0;
    synchronise();

    uint ranks[ITEMS];
    UNROLL
    for (int i = 0; i < ITEMS; i++)
        ranks[i] = atomic_add(&t.slots[own[i].y >> BUCKET_SHIFT], i < present);
    synchronise();

    for (uint bucket = item(); bucket < buckets; bucket += THREADS)
        reserve(&t, bucket, own_counts(counts), report);
    synchronise();

    /* Records past the text's end go to their own slots, which are the tile's last. There is no
     * branch, since PoCL 3.1 would send every work-item the first one's way. */
    UNROLL
    for (int i = 0; i < ITEMS; i++) {
        const uint sorted = t.slots[own[i].y >> BUCKET_SHIFT] + ranks[i];
        t.records[i < present ? sorted : item() * ITEMS + i] = own[i];
    }
    synchronise();

    __global uint2 *out = own_records(records, &step);
    UNROLL
    for (int i = 0; i < ITEMS; i++) {
        const uint slot = i * THREADS + item();
        if (start + slot < size) {
            const uint2 record = t.records[slot];
            out[t.runs[record.y >> BUCKET_SHIFT] + slot] =
                (uint2)(record.x, record.y % (1 << BUCKET_SHIFT) + (start << 8));
        }
    }
    synchronise();
}

/* Says where each bucket's part of the transform begins. The empty suffix comes before them all. */
KERNEL(add_up, THREADS) {
    const batch_hash hash = SORTED_HASH;
    const uint bucket = get_global_id(0);
    if (bucket >= buckets_for(hash.size))
        return;
    __global uint *own = own_counts(counts);
    uint before = 1;
    for (uint i = 0; i < bucket; i++)
        before += own[i];
    own[MAX_BUCKETS + bucket] = before;
    if (bucket == 0)
        transforms[(size_t)hash.place * BLOCK_BYTES] = own_text(texts, &step)[hash.size - 1];
}
