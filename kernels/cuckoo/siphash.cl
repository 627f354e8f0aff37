/* Cuckoo's SipHash-2-4. A round is four additions, four rotations and four exclusive ors of 64-bit
 * words, which a GPU does in 32-bit halves. */

#ifndef MULTIPLIED_ADDS
#define MULTIPLIED_ADDS 0
#endif
#ifndef MULTIPLIED_TURNS
#define MULTIPLIED_TURNS 0
#endif

typedef struct {
    ulong a, b, c, d;
    uint one;
} sip_state;

INLINE ulong swap_halves(ulong word) {
    return as_ulong(as_uint2(word).yx);
}

#ifdef VENDOR_NVIDIA

INLINE ulong sip_add(ulong x, ulong y, uint one, int which) {
    if (!(MULTIPLIED_ADDS >> which & 1))
        return x + y;
    ulong sum;
    __asm__("{ .reg .b32 lo, hi; .reg .b64 t; mad.wide.u32 t, %1, %3, %4; mov.b64 {lo, hi}, t;"
            "mad.lo.u32 hi, %2, %3, hi; mov.b64 %0, {lo, hi}; }"
            : "=l"(sum)
            : "r"(as_uint2(x).x), "r"(as_uint2(x).y), "r"(one), "l"(y));
    return sum;
}

INLINE ulong sip_turn(ulong word, uint bits, uint one, int which) {
    uint2 in = as_uint2(word);
    if (MULTIPLIED_TURNS >> which & 1) {
        ulong low, high;
        __asm__("mul.wide.u32 %0, %1, %2;" : "=l"(low) : "r"(in.x), "r"(one << bits));
        __asm__("mul.wide.u32 %0, %1, %2;" : "=l"(high) : "r"(in.y), "r"(one << bits));
        return low ^ swap_halves(high);
    }
    uint low, high;
    __asm__("shf.l.wrap.b32 %0, %1, %2, %3;" : "=r"(low) : "r"(in.y), "r"(in.x), "r"(bits));
    __asm__("shf.l.wrap.b32 %0, %1, %2, %3;" : "=r"(high) : "r"(in.x), "r"(in.y), "r"(bits));
    return as_ulong((uint2)(low, high));
}

#else

INLINE ulong sip_add(ulong x, ulong y, uint one, int which) {
    return x + y;
}

INLINE ulong sip_turn(ulong word, uint bits, uint one, int which) {
    return word << bits | word >> (64 - bits);
}

#endif

INLINE void sip_round(sip_state *s) {
    s->a = sip_add(s->a, s->b, s->one, 0);
    s->c = sip_add(s->c, s->d, s->one, 1);
    s->b = sip_turn(s->b, 13, s->one, 0) ^ s->a;
    s->d = sip_turn(s->d, 16, s->one, 1) ^ s->c;
    s->a = sip_add(swap_halves(s->a), s->d, s->one, 2);
    s->c = sip_add(s->c, s->b, s->one, 3);
    s->d = sip_turn(s->d, 21, s->one, 2) ^ s->a;
    s->b = sip_turn(s->b, 17, s->one, 3) ^ s->c;
    s->c = swap_halves(s->c);
}

INLINE sip_state sip_start(ulong4 keys, const step_parameters *step) {
    return (sip_state){keys.s0, keys.s1, keys.s2, keys.s3, step->one};
}

INLINE ulong sip_step(sip_state *s, ulong word) {
    s->d ^= word;
    sip_round(s);
    sip_round(s);
    s->a ^= word;
    s->c ^= 0xff;
    UNROLL
    for (int i = 0; i < 4; i++)
        sip_round(s);
    return s->a ^ s->b ^ s->c ^ s->d;
}

INLINE uint cuckatoo_node(sip_state keyed, uint edge, uint side) {
    return (uint)sip_step(&keyed, 2 * (ulong)edge | side) & NODE_MASK;
}

/* A Cuckaroo edge's (U, V), from its own output of the chain and the block's last. */
INLINE uint2 cuckaroo_nodes(ulong own, ulong last, uint position) {
    return as_uint2(position == BLOCK_EDGES - 1 ? last : own ^ last) & NODE_MASK;
}
