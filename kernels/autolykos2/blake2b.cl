/* BLAKE2b with a digest of 32 bytes. A G is four additions, four exclusive ors and three true
 * rotations of 64-bit words, which a GPU does in 32-bit halves. */

__constant ulong BLAKE2B_IV[8] = {0x6a09e667f3bcc908, 0xbb67ae8584caa73b, 0x3c6ef372fe94f82b,
                                  0xa54ff53a5f1d36f1, 0x510e527fade682d1, 0x9b05688c2b3e6c1f,
                                  0x1f83d9abfb41bd6b, 0x5be0cd19137e2179};

#define BLAKE2B_PARAMETERS 0x01010020 /* no key, and the digest's size */

/* Moving work to the multiplier takes more instructions in all. That speeds a build, but a search,
 * for which the host defines PARTS, then no longer keeps the memory busy while it builds. */
#ifdef PARTS
#define USES_MULTIPLIER 0
#else
#define USES_MULTIPLIER HAS_IDLE_MULTIPLIER
#endif

INLINE ulong turn_right(ulong word, uint bits) {
    const uint2 w = as_uint2(word);
    if (bits == 32)
        return as_ulong(w.yx);
    if (bits == 16 && USES_MULTIPLIER)
        return as_ulong((uint2)(join_halves(w.y, w.x), join_halves(w.x, w.y)));
    if (bits > 32)
        return as_ulong((uint2)(funnel(w.x, w.y, 64 - bits), funnel(w.y, w.x, 64 - bits)));
    return as_ulong((uint2)(funnel(w.y, w.x, 32 - bits), funnel(w.x, w.y, 32 - bits)));
}

typedef struct {
    ulong words[16];
    bool is_sparse; /* the low half of every word but the first is 0 */
    uint one;       /* then 1, which the compiler cannot see */
} blake2b_block;

/* A word with only a high half needs no carry, so the multiplier can add it. */
INLINE ulong add_input(ulong sum, const blake2b_block *block, int input) {
#if USES_MULTIPLIER
    if (block->is_sparse && input != 0) {
        uint high = as_uint2(sum).y;
        __asm__("mad.lo.u32 %0, %0, %1, %2;"
                : "+r"(high)
                : "r"(block->one), "r"(as_uint2(block->words[input]).y));
        return as_ulong((uint2)(as_uint2(sum).x, high));
    }
#endif
    return sum + block->words[input];
}

/* `order` is the round's permutation, with a hex digit for each input. */
INLINE void blake2b_round(ulong *v, const blake2b_block *block, ulong order) {
    UNROLL
    for (int step = 0; step < 16; step++) {
        const int g = step / 2, late = step % 2, slant = g / 4;
        ulong *a = v + g % 4;
        ulong *b = v + 4 + (g + slant) % 4;
        ulong *c = v + 8 + (g + 2 * slant) % 4;
        ulong *d = v + 12 + (g + 3 * slant) % 4;
        *a = add_input(*a + *b, block, order >> (60 - 4 * step) & 15);
        *d = turn_right(*d ^ *a, late ? 16 : 32);
        *c += *d;
        *b = turn_right(*b ^ *c, late ? 63 : 24);
    }
}

INLINE void blake2b_begin(ulong *state) {
    UNROLL
    for (int i = 0; i < 8; i++)
        state[i] = BLAKE2B_IV[i] ^ (i == 0 ? BLAKE2B_PARAMETERS : 0);
}

/* `size` counts the bytes up to this block's end. */
INLINE void blake2b_compress(ulong *state, const blake2b_block *block, uint size, bool last) {
    const ulong orders[10] = {0x0123456789abcdef, 0xea489fd61c02b753, 0xb8c052fdae367194,
                              0x7931dcbe265a40f8, 0x905724afe1bc683d, 0x2c6a0b834d75fe19,
                              0xc51fed4a0763928b, 0xdb7ec13950f4862a, 0x6fe9b308c2d714a5,
                              0xa2847615fb9e3cd0};
    ulong v[16];
    UNROLL
    for (int i = 0; i < 8; i++) {
        v[i] = state[i];
        v[8 + i] = BLAKE2B_IV[i];
    }
    v[12] ^= size;
    v[14] ^= last ? ~0ul : 0;
    UNROLL
    for (int round = 0; round < 12; round++)
        blake2b_round(v, block, orders[round % 10]);
    UNROLL
    for (int i = 0; i < 8; i++)
        state[i] ^= v[i] ^ v[8 + i];
}

/* The digest, as big-endian words. */
INLINE uint8 digest_words(const ulong *state) {
    uint8 w = as_uint8((ulong4)(state[0], state[1], state[2], state[3]));
    return (uint8)(swap_bytes(w.s0), swap_bytes(w.s1), swap_bytes(w.s2), swap_bytes(w.s3),
                   swap_bytes(w.s4), swap_bytes(w.s5), swap_bytes(w.s6), swap_bytes(w.s7));
}

/* Eight bytes of input, from two big-endian words. */
INLINE ulong input_word(uint first, uint second) {
    return as_ulong((uint2)(swap_bytes(first), swap_bytes(second)));
}

/* The digest of an input of `size` bytes that fits one block. */
INLINE uint8 blake2b_short(const blake2b_block *block, uint size) {
    ulong state[8];
    blake2b_begin(state);
    blake2b_compress(state, block, size, true);
    return digest_words(state);
}
