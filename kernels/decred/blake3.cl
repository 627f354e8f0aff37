/* BLAKE3 of a Decred header: one compression of its last 52 bytes. The job is the midstate, then
 * those 13 words. */

#define NONCE_WORD 3
#define MESSAGE_WORDS 13
#define LAST_BLOCK_FLAGS 0x0a

/* Hex digit i, from the right, is the word that takes place i in the next round. */
#define PERMUTATION 0x8fe95cb1d407a362UL

INLINE uint score_top(const scan_launch *launch, __local const tables *unused, uint nonce) {
    uint v[16] = {0,
                  0,
                  0,
                  0,
                  0,
                  0,
                  0,
                  0,
                  0x6a09e667,
                  0xbb67ae85,
                  0x3c6ef372,
                  0xa54ff53a,
                  0,
                  0,
                  4 * MESSAGE_WORDS,
                  LAST_BLOCK_FLAGS};
    uint m[16];
    UNROLL
    for (int i = 0; i < 16; i++) {
        m[i] = i == NONCE_WORD ? nonce : i < MESSAGE_WORDS ? launch->job[8 + i] : 0;
        v[i] = i < 8 ? launch->job[i] : v[i];
    }
    uint zeros = 0xffff << MESSAGE_WORDS;

    UNROLL
    for (int round = 0; round < 7; round++) {
        blake_round(v, m, zeros, launch->one);
        uint next[16];
        uint next_zeros = 0;
        UNROLL
        for (int i = 0; i < 16; i++) {
            next[i] = m[PERMUTATION >> 4 * i & 15];
            next_zeros |= (zeros >> (PERMUTATION >> 4 * i & 15) & 1) << i;
        }
        UNROLL
        for (int i = 0; i < 16; i++)
            m[i] = next[i];
        zeros = next_zeros;
    }
    return v[7] ^ v[15];
}
