/* Neighbouring work-items as the lanes of one hash, so that a row is one coalesced read. */

/* A variant may leave NVIDIA's shuffles unused, to be timed or tested without them. */
#ifndef SHUFFLES
#define SHUFFLES (NVIDIA_GENERATION >= 7)
#endif

INLINE uint word_of(uint4 words, int index) {
    return index == 0 ? words.x : index == 1 ? words.y : index == 2 ? words.z : words.w;
}

/* Gives each of the `lanes` work-items of a hash the `count` words of its lane `from` % `lanes`.
 * The whole work-group calls it. `mail` is 2 * count words for each hash of the work-group, and
 * `turn` alternates between 0 and 1, which saves a second barrier. */
INLINE void share_words(uint *words, int count, uint from, uint lanes, __local uint *mail,
                        uint turn) {
#if SHUFFLES
    UNROLL
    for (int i = 0; i < count; i++)
        __asm__ volatile("shfl.sync.idx.b32 %0, %0, %1, %2, 0xffffffff;"
                         : "+r"(words[i])
                         : "r"(from), "r"((32 - lanes) << 8 | 31));
#else
    mail += (turn * (THREADS / lanes) + get_local_id(0) / lanes) * count;
    if (get_local_id(0) % lanes == from % lanes) {
        UNROLL
        for (int i = 0; i < count; i++)
            mail[i] = words[i];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL
    for (int i = 0; i < count; i++)
        words[i] = mail[i];
#endif
}

/* Makes the lanes' writes to local memory visible to each other. The whole work-group calls it. */
INLINE void wait_for_lanes(void) {
#if SHUFFLES
    __asm__ volatile("bar.warp.sync 0xffffffff;" ::: "memory");
#else
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
}
