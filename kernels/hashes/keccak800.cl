/* Keccak-f[800], and rotations by any number of bits, of which the low five count. */

INLINE uint rotate_left(uint word, uint bits) {
#if NVIDIA_GENERATION >= 5
    __asm__("shf.l.wrap.b32 %0, %0, %0, %1;" : "+r"(word) : "r"(bits));
    return word;
#else
    return rotate(word, bits);
#endif
}

INLINE uint rotate_right(uint word, uint bits) {
#if NVIDIA_GENERATION >= 5
    __asm__("shf.r.wrap.b32 %0, %0, %0, %1;" : "+r"(word) : "r"(bits));
    return word;
#else
    return rotate(word, -bits);
#endif
}

INLINE void keccak_permute800(uint *a) {
    ROLLED
    for (int round = 0; round < 22; round++) {
        uint parity[5];
        UNROLL
        for (int x = 0; x < 5; x++)
            parity[x] = a[x] ^ a[x + 5] ^ a[x + 10] ^ a[x + 15] ^ a[x + 20];
        UNROLL
        for (int i = 0; i < 25; i++)
            a[i] ^= parity[(i + 4) % 5] ^ rotate_left(parity[(i + 1) % 5], 1);
        uint b[25] = {a[0]};
        int x = 1, y = 0;
        UNROLL
        for (int step = 1; step <= 24; step++) {
            const int next_y = (2 * x + 3 * y) % 5;
            b[y + 5 * next_y] = rotate_left(a[x + 5 * y], step * (step + 1) / 2 % 32);
            x = y;
            y = next_y;
        }
        UNROLL
        for (int i = 0; i < 25; i++)
            a[i] = b[i] ^ (~b[i - i % 5 + (i + 1) % 5] & b[i - i % 5 + (i + 2) % 5]);
        a[0] ^= (uint)keccak_constants[round];
    }
}
