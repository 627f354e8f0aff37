/* Reading an exact fine bucket, which has a mark for each of its nodes. One work-group reads it. */

#define EXACT_WORDS ((1u << (NODE_BITS + CUCKAROO)) / 32)

typedef struct {
    __global const ushort *nodes;
    __global const uint *others;
    uint front, count, capacity;
} exact_bucket;

/* The nodes stay two to a word until they are used, so that nothing waits for the load. */
typedef struct {
    uint2 nodes;
    uint4 others;
} chunk;

/* When the two ends have run into each other, every place still holds some record's y. */
INLINE exact_bucket open_bucket(const memory *m, const step_parameters *step) {
    const uint bucket = own_bucket(step);
    const uint front = *front_count(m, step, bucket);
    const uint offered = front + *back_count(m, step, bucket);
    if (item() == 0 && offered > step->capacity)
        atomic_add(&m->report->overflows, offered - step->capacity);
    const size_t first = bucket * step->capacity;
    return (exact_bucket){exact_nodes(m, step) + first, exact_others(m) + first, front,
                          min(offered, step->capacity), step->capacity};
}

/* Where a record lies; past the bucket's end, where some other does. */
INLINE uint position_of(const exact_bucket *b, uint record) {
    record = record < b->count ? record : 0;
    return record < b->front ? record : back_position(record - b->front, b->capacity);
}

INLINE chunk chunk_at(const exact_bucket *b, size_t position) {
    return (chunk){*(__global const uint2 *)(b->nodes + position),
                   *(__global const uint4 *)(b->others + position)};
}

INLINE uint word_of(uint4 words, int i) {
    return i == 0 ? words.x : i == 1 ? words.y : i == 2 ? words.z : words.w;
}

INLINE uint node_of(uint4 nodes, int i) {
    return word_of(nodes, i / 2) >> (i % 2 * 16) & ((1u << NODE_BITS) - 1);
}

/* The positions of the marks of a word's two nodes, in its halves. */
INLINE uint mark_positions(uint nodes) {
    return (nodes & ((1u << NODE_BITS) - 1) * 0x10001) << CUCKAROO;
}

INLINE uint mark_word(uint positions, int i) {
    return (i % 2 ? positions : positions << 16) >> 21;
}

INLINE uint4 eight_nodes(const exact_bucket *b, uint first) {
    return *(__global const uint4 *)(b->nodes + position_of(b, first));
}

INLINE void mark_eight(__local uint *marks, uint4 nodes, uint count) {
    UNROLL
    for (int i = 0; i < 8; i++) {
        const uint positions = mark_positions(word_of(nodes, i / 2));
        if (i < count)
            mark(&marks[mark_word(positions, i)], positions >> i % 2 * 16);
    }
}

/* Also empties the bucket for the next batch. The group must synchronise before it tests a mark. */
INLINE void mark_bucket(__local uint *marks, const exact_bucket *b, const memory *m,
                        const step_parameters *step) {
    const uint stride = THREADS * 8;
    uint first = item() * 8;
    uint4 nodes = eight_nodes(b, first);
    uint4 next = eight_nodes(b, first + stride);
    for (uint i = item(); i < EXACT_WORDS; i += THREADS)
        marks[i] = 0;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (item() == 0)
        *front_count(m, step, own_bucket(step)) = *back_count(m, step, own_bucket(step)) = 0;

    ROLLED
    for (; first + 8 <= b->count; first += stride) {
        uint4 later = eight_nodes(b, first + 2 * stride);
        mark_eight(marks, nodes, 8);
        nodes = next;
        next = later;
    }
    if (first < b->count)
        mark_eight(marks, nodes, b->count - first);
}
