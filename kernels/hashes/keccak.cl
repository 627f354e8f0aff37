/* Keccak-f[1600]. Lane x + 5y is a pair of words, the low one first. */

__constant ulong keccak_constants[24] = {
    0x0000000000000001UL, 0x0000000000008082UL, 0x800000000000808aUL, 0x8000000080008000UL,
    0x000000000000808bUL, 0x0000000080000001UL, 0x8000000080008081UL, 0x8000000000008009UL,
    0x000000000000008aUL, 0x0000000000000088UL, 0x0000000080008009UL, 0x000000008000000aUL,
    0x000000008000808bUL, 0x800000000000008bUL, 0x8000000000008089UL, 0x8000000000008003UL,
    0x8000000000008002UL, 0x8000000000000080UL, 0x000000000000800aUL, 0x800000008000000aUL,
    0x8000000080008081UL, 0x8000000000008080UL, 0x0000000080000001UL, 0x8000000080008008UL};

INLINE uint2 turn_lane(uint2 lane, uint bits) {
    lane = bits & 32 ? lane.yx : lane;
    return bits % 32 == 0
               ? lane
               : (uint2)(funnel(lane.x, lane.y, bits % 32), funnel(lane.y, lane.x, bits % 32));
}

INLINE void keccak_round(uint2 *a, ulong constant_bits) {
    uint2 parity[5];
    UNROLL
    for (int x = 0; x < 5; x++)
        parity[x] = a[x] ^ a[x + 5] ^ a[x + 10] ^ a[x + 15] ^ a[x + 20];
    UNROLL
    for (int i = 0; i < 25; i++)
        a[i] ^= parity[(i + 4) % 5] ^ turn_lane(parity[(i + 1) % 5], 1);

    /* All lanes but the first lie on one orbit, and turn by the triangular numbers along it. */
    uint2 b[25] = {a[0]};
    int x = 1, y = 0;
    UNROLL
    for (int step = 1; step <= 24; step++) {
        const int next_y = (2 * x + 3 * y) % 5;
        b[y + 5 * next_y] = turn_lane(a[x + 5 * y], step * (step + 1) / 2 % 64);
        x = y;
        y = next_y;
    }
    UNROLL
    for (int i = 0; i < 25; i++)
        a[i] = b[i] ^ (~b[i - i % 5 + (i + 1) % 5] & b[i - i % 5 + (i + 2) % 5]);
    a[0] ^= as_uint2(constant_bits);
}

INLINE void keccak_permute(uint2 *a) {
    ROLLED
    for (int round = 0; round < 24; round++)
        keccak_round(a, keccak_constants[round]);
}
