/* BLAKE-256 of a Decred header: one compression of its last 52 bytes. The job is the midstate, then
 * the sixteen inputs of each of the ten different rounds, for a nonce of 0. */

#define HEADER_BITS 1440

/* Hex digit r, from the right, is the input of round r that holds the nonce. */
#define NONCE_PLACES 0xc56b7e2af3UL

INLINE uint score_top(const scan_launch *launch, __local const tables *unused, uint nonce) {
    uint v[16] = {0,
                  0,
                  0,
                  0,
                  0,
                  0,
                  0,
                  0,
                  0x243f6a88,
                  0x85a308d3,
                  0x13198a2e,
                  0x03707344,
                  0xa4093822 ^ HEADER_BITS,
                  0x299f31d0 ^ HEADER_BITS,
                  0x082efa98,
                  0xec4e6c89};
    UNROLL
    for (int i = 0; i < 8; i++)
        v[i] = launch->job[i];
    const uint word = swap_bytes(nonce);

    UNROLL
    for (int round = 0; round < 14; round++) {
        const int nonce_place = NONCE_PLACES >> 4 * (round % 10) & 15;
        uint inputs[16];
        UNROLL
        for (int i = 0; i < 16; i++)
            inputs[i] = launch->job[8 + round % 10 * 16 + i] ^ (i == nonce_place ? word : 0);
        blake_round(v, inputs, 0, launch->one);
    }
    return swap_bytes(launch->job[7] ^ v[7] ^ v[15]);
}
