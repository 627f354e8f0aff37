/* Tribus in one kernel, with each digest staying in registers. The job is JH's midstate, then the
 * three words of the header before the nonce. Logic operations bound the speed. */

/* Word i of JH's second block, or of its third, which holds the header's size. */
INLINE uint jh_block_word(const scan_launch *launch, uint nonce, bool third, int i) {
    if (third)
        return i == 15 ? 0x80020000 : 0;
    return i < 3 ? launch->job[32 + i] : i == 3 ? nonce : i == 4 ? 0x80 : 0;
}

INLINE uint score_top(const scan_launch *launch, __local const tables *t, uint nonce) {
    uint x[32];
    UNROLL
    for (int i = 0; i < 32; i++)
        x[i] = launch->job[i];
    ROLLED
    for (int third = 0; third < 2; third++) {
        UNROLL
        for (int i = 0; i < 16; i++)
            x[i] ^= jh_block_word(launch, nonce, third, i);
        jh_permute(x);
        UNROLL
        for (int i = 0; i < 16; i++)
            x[16 + i] ^= jh_block_word(launch, nonce, third, i);
    }

    uint2 lanes[25];
    UNROLL
    for (int i = 0; i < 25; i++)
        lanes[i] = i < 8 ? (uint2)(x[16 + i % 8 * 2], x[17 + i % 8 * 2]) : (uint2)0;
    lanes[8] = (uint2)(1, 0x80000000); /* the padding */
    keccak_permute(lanes);

    const uint4 digest[4] = {(uint4)(lanes[0], lanes[1]), (uint4)(lanes[2], lanes[3]),
                             (uint4)(lanes[4], lanes[5]), (uint4)(lanes[6], lanes[7])};
    return echo_top(t, digest);
}
