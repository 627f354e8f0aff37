/* SHA3-256 of the transforms, a work-item to each. The chain is serial, so only thousands of hashes
 * at once keep a GPU busy. A launch takes some of the blocks, and leaves the sponges for the next.
 */

INLINE void load_block(uint2 *block, __global const uchar *transform, uint number) {
    UNROLL
    for (int i = 0; i < RATE_LANES; i++)
        block[i] = ((__global const uint2 *)transform)[number * RATE_LANES + i];
}

/* Pads the last block, which has `rest` bytes of the transform. */
INLINE void pad_block(uint2 *block, int rest) {
    UNROLL
    for (int i = 0; i < RATE_LANES; i++) {
        const int bytes = rest - 8 * i;
        const ulong bit = 1UL << 8 * clamp(bytes, 0, 7);
        if (bytes < 8)
            block[i] =
                as_uint2(bytes < 0 ? 0 : (as_ulong(block[i]) & (bit - 1)) | SHA3_PADDING * bit);
    }
    block[RATE_LANES - 1].y |= 0x80000000;
}

KERNEL(absorb, HASH_THREADS) {
    const uint number = get_global_id(0);
    const batch_hash hash = hash_in(&step, report, first_stage, number);
    const uint blocks = blocks_for(hash.size);
    if (hash.size == 0 || step.first >= blocks)
        return;
    __global const uchar *transform = transforms + (size_t)hash.place * BLOCK_BYTES;
    __global uint2 *sponge = sponges + number * 25;
    uint2 lanes[25], block[RATE_LANES];
    UNROLL
    for (int i = 0; i < 25; i++)
        lanes[i] = step.first == 0 ? 0 : sponge[i];
    load_block(block, transform, step.first);

    const uint end = min(step.first + step.count, blocks);
    ROLLED
    for (uint at = step.first; at < end; at++) {
        if (at == blocks - 1)
            pad_block(block, (hash.size + 1) % BLOCK_BYTES);
        UNROLL
        for (int i = 0; i < RATE_LANES; i++)
            lanes[i] ^= block[i];
        /* The next block arrives during the permutation. */
        load_block(block, transform, min(at + 1, blocks - 1));
        keccak_permute(lanes);
    }
    UNROLL
    for (int i = 0; i < 25; i++)
        sponge[i] = lanes[i];
    if (end == blocks)
        keep_digest(step.second ? &hashes_of(report)[number] : &first_stage[number], lanes);
}
