/* The hashes of an AstroBWT batch, and the filter between its two stages.
 *
 * Both stages do the same to a list of batch_hash: they take its digest as the key of a text of its
 * size, put the text's transform at its place, and leave the transform's digest. The second list is
 * the report. The host defines ITEMS, and the work-groups of HASH_THREADS that have a hash each. */

#define KERNEL(name, threads)                                                                      \
    __kernel __attribute__((reqd_work_group_size(threads, 1, 1))) void name(                       \
        const batch_input input, const sort_step step, __global batch_report *report,              \
        __global batch_hash *first_stage, __global uint2 *sponges, __global uchar *transforms,     \
        __global uchar *texts, __global uint2 *records, __global uint *counts)

INLINE __global const batch_hash *stage_of(const sort_step *step, __global batch_report *report,
                                           __global const batch_hash *first_stage) {
    return step->second ? hashes_of(report) : first_stage;
}

/* The stage's hash of that number, or one of size 0 if fewer passed the filter. */
INLINE batch_hash hash_in(const sort_step *step, __global batch_report *report,
                          __global const batch_hash *first_stage, uint number) {
    if (number >= (step->second ? min(report->count, step->hashes) : step->hashes))
        return (batch_hash){{0}, 0, 0, 0, 0};
    return stage_of(step, report, first_stage)[number];
}

/* The sorting kernels are launched as (part of a hash, hash). */
#define SORTED_HASH hash_in(&step, report, first_stage, step.first + get_group_id(1))

INLINE uint item(void) {
    return get_local_id(0);
}

INLINE void synchronise(void) {
    barrier(CLK_LOCAL_MEM_FENCE);
}

/* A transform is a byte longer than its text, and SHA-3 pads it with one byte at least. */
INLINE uint blocks_for(uint size) {
    return (size + 1) / BLOCK_BYTES + 1;
}

INLINE void keep_digest(__global batch_hash *hash, const uint2 *lanes) {
    UNROLL
    for (int i = 0; i < 4; i++)
        vstore2(lanes[i], i, hash->digest);
}

KERNEL(begin, HASH_THREADS) {
    const uint number = get_global_id(0);
    if (number == 0)
        *report = (batch_report){0, 0, 0, 0};
    if (number >= step.hashes)
        return;
    uint2 lanes[25];
    uchar bytes[INPUT_BLOCKS * RATE];
    absorb_input(lanes, bytes, &input, number, SHA3_PADDING);
    first_stage[number] = (batch_hash){{0}, number, FIRST_SIZE, number * blocks_for(FIRST_SIZE), 0};
    keep_digest(&first_stage[number], lanes);
}

/* Passes on those of the first `count` hashes whose second text is short, while there is room. */
KERNEL(filter, HASH_THREADS) {
    if (get_global_id(0) >= step.count)
        return;
    batch_hash hash = first_stage[get_global_id(0)];
    hash.size = FIRST_SIZE + hash.digest[0] % SIZE_CHOICES;
    if (hash.size > step.limit)
        return;
    hash.place = atomic_add(&report->taken, blocks_for(hash.size));
    if (hash.place + blocks_for(hash.size) > step.room)
        return;
    const uint number = atomic_inc(&report->count);
    if (number < step.hashes)
        hashes_of(report)[number] = hash;
}
