/* BLAKE-256 of a Decred header: one compression of its last 52 bytes. The job is the state as far
 * as the host could take it; the sixteen inputs of each of the ten different rounds, for a nonce of
 * 0; and the midstate's last word. */

#define BLAKE256_TURNS 0x33

/* Hex digit r, from the right, is the input of round r that holds the nonce. */
#define NONCE_PLACES 0xc56b7e2af3UL

INLINE uint score_top(const scan_launch *launch, __local const tables *unused, uint nonce) {
    uint v[16];
    UNROLL
    for (int i = 0; i < 16; i++)
        v[i] = launch->job[i];
    const uint word = swap_bytes(nonce);
    UNROLL
    for (int round = 0; round < 14; round++) {
        const int nonce_place = NONCE_PLACES >> 4 * (round % 10) & 15;
        UNROLL
        for (int i = 0; i < 16; i++) {
            const uint input = launch->job[16 + round % 10 * 16 + i];
            if (!is_prepared(round, i))
                blake_mix(v, i, i == nonce_place ? input ^ word : input, false, BLAKE256_TURNS,
                          launch->one);
        }
    }
    return swap_bytes(launch->job[16 + 160] ^ v[7] ^ v[15]);
}
