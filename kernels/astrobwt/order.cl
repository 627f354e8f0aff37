/* The sort's second pass: a work-group orders one bucket in local memory, and writes its part of
 * the transform.
 *
 * The top of a key chooses one of about as many bins as there are records. Within its bin, a record
 * counts the smaller keys. Two keys are equal in about one text in three; then the suffixes
 * themselves are compared, so the result is exact. */

#define BIN_BITS 11
#define OWN_BINS ((1 << BIN_BITS) / THREADS)
#define OWN_RECORDS (BUCKET_ROOM / THREADS)
#define NUMBER_BITS 12 /* of a record's number in its bucket */
#define NUMBER_MASK ((1u << NUMBER_BITS) - 1)
#define ROW 16 /* work-items whose bins one of them adds up */

typedef struct {
    uint bins[1 << BIN_BITS];  /* a count, later above the first slot */
    uint entries[BUCKET_ROOM]; /* the rest of a key, above the record's number */
    uint sums[THREADS], row_sums[THREADS / ROW];
} ordering;

/* Whether the suffix at one position comes before that at another. */
INLINE bool precedes(__global const uchar *text, uint size, uint one, uint other) {
    while (max(one, other) < size && text[one] == text[other])
        one++, other++;
    return max(one, other) < size ? text[one] < text[other] : one > other;
}

/* Gives each bin its first slot. Synchronises. */
INLINE void place_bins(__local ordering *o) {
    __local uint *bins = o->bins + item() * OWN_BINS;
    uint sizes[OWN_BINS], sum = 0;
    UNROLL
    for (int i = 0; i < OWN_BINS; i++)
        sum += sizes[i] = bins[i];
    o->sums[item()] = sum;
    synchronise();

    if (item() < THREADS / ROW) {
        uint before = 0;
        UNROLL
        for (int i = 0; i < ROW; i++) {
            const uint next = o->sums[item() * ROW + i];
            o->sums[item() * ROW + i] = before;
            before += next;
        }
        o->row_sums[item()] = before;
    }
    synchronise();

    uint slot = o->sums[item()];
    UNROLL
    for (uint row = 0; row < THREADS / ROW - 1; row++)
        slot += row < item() / ROW ? o->row_sums[row] : 0;
    UNROLL
    for (int i = 0; i < OWN_BINS; i++) {
        bins[i] = sizes[i] << 16 | slot;
        slot += sizes[i];
    }
    synchronise();
}

/* The entry's place in the bucket, taking equal keys in the order of their numbers. */
INLINE uint rank_of(__local const ordering *o, uint entry, uint bin, uint *equal_keys) {
    const uint first = bin & 0xffff, end = first + (bin >> 16);
    uint rank = first;
    ROLLED
    for (uint slot = first; slot < end; slot++) {
        const uint other = o->entries[slot];
        rank += other < entry;
        *equal_keys += (other ^ entry) <= NUMBER_MASK;
    }
    return rank;
}

typedef struct {
    __global const uint2 *records;
    __global const uchar *text;
    uint size;
} source;

INLINE uint exact_rank_of(__local const ordering *o, source from, uint entry, uint bin) {
    const uint first = bin & 0xffff, end = first + (bin >> 16);
    uint rank = first;
    ROLLED
    for (uint slot = first; slot < end; slot++) {
        const uint other = o->entries[slot];
        if ((other ^ entry) > NUMBER_MASK || other == entry)
            rank += other < entry;
        else
            rank += precedes(from.text, from.size, from.records[other & NUMBER_MASK].y >> 8,
                             from.records[entry & NUMBER_MASK].y >> 8);
    }
    return rank;
}

INLINE uint entry_of(uint key, uint number) {
    return (key << BIN_BITS & ~NUMBER_MASK) | number;
}

/* Leaves the bucket's part of the transform in `bytes`. */
INLINE void order_bucket(__local ordering *o, __local uchar *bytes, source from, uint count) {
    uint2 own[OWN_RECORDS]; /* y becomes the order of arrival in the bin, above the byte */
    UNROLL
    for (int i = 0; i < OWN_RECORDS; i++)
        own[i] = from.records[min(i * THREADS + item(), count - 1)];
    UNROLL
    for (int i = 0; i < OWN_BINS; i++)
        o->bins[i * THREADS + item()] = 0;
    synchronise();

    UNROLL
    for (int i = 0; i < OWN_RECORDS; i++) {
        if (i * THREADS + item() < count)
            own[i].y = atomic_inc(&o->bins[own[i].x >> (32 - BIN_BITS)]) << 8 | (own[i].y & 0xff);
    }
    synchronise();
    place_bins(o);

    uint bins[OWN_RECORDS];
    UNROLL
    for (int i = 0; i < OWN_RECORDS; i++) {
        const uint number = i * THREADS + item();
        bins[i] = o->bins[own[i].x >> (32 - BIN_BITS)];
        if (number < count)
            o->entries[(bins[i] & 0xffff) + (own[i].y >> 8)] = entry_of(own[i].x, number);
    }
    synchronise();

    uint tied = 0;
    UNROLL
    for (int i = 0; i < OWN_RECORDS; i++) {
        const uint number = i * THREADS + item();
        uint equal_keys = 0;
        const uint rank =
            rank_of(o, entry_of(own[i].x, number), number < count ? bins[i] : 0, &equal_keys);
        if (equal_keys == 1)
            bytes[rank] = own[i].y;
        tied |= (equal_keys > 1) << i;
    }
    ROLLED
    for (; tied != 0; tied &= tied - 1) {
        const uint number = (31 - clz(tied & -tied)) * THREADS + item();
        const uint2 record = from.records[number];
        const uint bin = o->bins[record.x >> (32 - BIN_BITS)];
        bytes[exact_rank_of(o, from, entry_of(record.x, number), bin)] = record.y;
    }
    synchronise();
}

KERNEL(order, THREADS) {
    __local ordering o;
    __local uchar bytes[BUCKET_ROOM];
    /* A bucket past the text's last is empty, as are all where there is no hash. So the records
     * wait for this one read alone. */
    const uint bucket = get_group_id(0);
    const uint count = own_counts(counts)[bucket];
    if (count == 0 || count > BUCKET_ROOM)
        return;
    const batch_hash hash = stage_of(&step, report, first_stage)[step.first + get_group_id(1)];
    const source from = {own_records(records, &step) + bucket * BUCKET_ROOM, own_text(texts, &step),
                         hash.size};
    order_bucket(&o, bytes, from, count);
    __global uchar *out =
        transforms + (size_t)hash.place * BLOCK_BYTES + own_counts(counts)[MAX_BUCKETS + bucket];
    UNROLL
    for (int i = 0; i < OWN_RECORDS; i++) {
        if (i * THREADS + item() < count)
            out[i * THREADS + item()] = bytes[i * THREADS + item()];
    }
    synchronise();
}
