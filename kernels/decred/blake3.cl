/* BLAKE3 of a Decred header: one compression of its last 52 bytes. The job is the state as far as
 * the host could take it, then those 13 words. */

#define BLAKE3_TURNS 0xf7

/* Hex digit i, from the right, is the input that moves to place i in the next round. */
#define PERMUTATION 0x8fe95cb1d407a362UL

INLINE uint score_top(const scan_launch *launch, __local const tables *unused, uint nonce) {
    uint v[16];
    UNROLL
    for (int i = 0; i < 16; i++)
        v[i] = launch->job[i];
    ulong order = 0xfedcba9876543210UL;
    UNROLL
    for (int round = 0; round < 7; round++) {
        ulong next_order = 0;
        UNROLL
        for (int i = 0; i < 16; i++) {
            const uint word = order >> 4 * i & 15;
            const bool is_zero = word >= TAIL_WORDS;
            const uint input = word == NONCE_WORD ? nonce : is_zero ? 0 : launch->job[16 + word];
            if (!is_prepared(round, i))
                blake_mix(v, round, i, input, BLAKE3_TURNS, launch->one);
            next_order |= (order >> 4 * (PERMUTATION >> 4 * i & 15) & 15) << 4 * i;
        }
        order = next_order;
    }
    return v[7] ^ v[15];
}
