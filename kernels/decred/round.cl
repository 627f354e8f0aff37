/* The round that BLAKE3 and BLAKE-256 share. Its eight rotations and exclusive ors to a G bound the
 * speed, once the additions have gone to the multiplier. */

/* A bit for each G of a round whose rotation by 16 goes to the multiplier too. */
#ifndef MULTIPLIED_TURNS
#define MULTIPLIED_TURNS 0x55
#endif

typedef uint tables;

INLINE void tables_fill(__local tables *unused) {
}

INLINE uint add(uint a, uint b, uint one) {
#if HAS_IDLE_MULTIPLIER && !defined(PLAIN)
    __asm__("mad.lo.u32 %0, %0, %1, %2;" : "+r"(a) : "r"(one), "r"(b));
    return a;
#else
    return a + b;
#endif
}

INLINE uint turn_right(uint word, uint bits) {
    return rotate(word, 32 - bits);
}

/* `zeros` has a bit for each input that is known to be 0. */
INLINE void blake_round(uint *v, const uint *inputs, uint zeros, uint one) {
    UNROLL
    for (int g = 0; g < 8; g++) {
        const int slant = g / 4;
        uint *a = v + g % 4;
        uint *b = v + 4 + (g + slant) % 4;
        uint *c = v + 8 + (g + 2 * slant) % 4;
        uint *d = v + 12 + (g + 3 * slant) % 4;
        UNROLL
        for (int late = 0; late < 2; late++) {
            if (!(zeros >> (2 * g + late) & 1))
                *a = add(*a, inputs[2 * g + late], one);
            *a = add(*b, *a, one);
            *d ^= *a;
            bool multiplied = HAS_IDLE_MULTIPLIER && !late && (MULTIPLIED_TURNS >> g & 1);
            *d = multiplied ? join_halves(*d, *d) : turn_right(*d, late ? 8 : 16);
            *c = add(*d, *c, one);
            *b = turn_right(*b ^ *c, late ? 7 : 12);
        }
    }
}
