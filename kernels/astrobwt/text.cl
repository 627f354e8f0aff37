/* The text that is to be sorted: Salsa20's stream, with zeros on both sides. */

INLINE __global uchar *own_text(__global uchar *texts, const sort_step *step) {
    return texts + get_group_id(1) * step->text_stride + TEXT_MARGIN;
}

/* For each of a hash's buckets: how many records it has, and then how many those before it have. */
INLINE __global uint *own_counts(__global uint *counts) {
    return counts + get_group_id(1) * 2 * MAX_BUCKETS;
}

INLINE void salsa_quarter(uint *x, int a, int b, int c, int d) {
    x[b] ^= rotate(x[a] + x[d], 7u);
    x[c] ^= rotate(x[b] + x[a], 9u);
    x[d] ^= rotate(x[c] + x[b], 13u);
    x[a] ^= rotate(x[d] + x[c], 18u);
}

INLINE void salsa_block(uint *x, const uint *key, uint number) {
    const uint start[16] = {0x61707865, key[0], key[1], key[2], key[3], 0x3320646e, 0, 0, number, 0,
                            0x79622d32, key[4], key[5], key[6], key[7], 0x6b206574};
    UNROLL
    for (int i = 0; i < 16; i++)
        x[i] = start[i];
    ROLLED
    for (int round = 0; round < 20; round += 2) {
        UNROLL
        for (int i = 0; i < 4; i++)
            salsa_quarter(x, 5 * i, (5 * i + 4) % 16, (5 * i + 8) % 16, (5 * i + 12) % 16);
        UNROLL
        for (int i = 0; i < 4; i++)
            salsa_quarter(x, 5 * i, 4 * i + (i + 1) % 4, 4 * i + (i + 2) % 4, 4 * i + (i + 3) % 4);
    }
    UNROLL
    for (int i = 0; i < 16; i++)
        x[i] += start[i];
}

/* A work-item makes one block; the first makes the margin before the text. */
KERNEL(make_text, THREADS) {
    const batch_hash hash = SORTED_HASH;
    if (get_global_id(0) < MAX_BUCKETS)
        own_counts(counts)[get_global_id(0)] = 0;
    const int at = (int)get_global_id(0) * SALSA_BYTES - TEXT_MARGIN;
    if (hash.size == 0 || at >= (int)hash.size + TEXT_MARGIN)
        return;
    uint x[16];
    salsa_block(x, hash.digest, at / SALSA_BYTES);
    const int inside = at < 0 ? 0 : (int)hash.size - at;
    if (inside < SALSA_BYTES) {
        UNROLL
        for (int i = 0; i < 16; i++)
            x[i] &= (1UL << 8 * clamp(inside - 4 * i, 0, 4)) - 1;
    }
    __global uint4 *block = (__global uint4 *)(own_text(texts, &step) + at);
    UNROLL
    for (int i = 0; i < 4; i++)
        block[i] = (uint4)(x[4 * i], x[4 * i + 1], x[4 * i + 2], x[4 * i + 3]);
}
