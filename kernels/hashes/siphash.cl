/* SipHash-2-4 as Cuckoo and Octopus use it. A round is four additions, four rotations and four
 * exclusive ors of 64-bit words, which a GPU does in 32-bit halves. */

typedef struct {
    ulong a, b, c, d;
} sip_state;

INLINE ulong swap_halves(ulong word) {
    return as_ulong(as_uint2(word).yx);
}

INLINE ulong turn(ulong word, uint bits) {
    uint2 w = as_uint2(word);
    if (!HAS_IDLE_MULTIPLIER)
        return rotate(word, (ulong)bits);
    return as_ulong(bits == 16 ? (uint2)(join_halves(w.x, w.y), join_halves(w.y, w.x))
                               : (uint2)(funnel(w.x, w.y, bits), funnel(w.y, w.x, bits)));
}

INLINE void sip_round(sip_state *s) {
    s->a += s->b;
    s->c += s->d;
    s->b = turn(s->b, 13) ^ s->a;
    s->d = turn(s->d, 16) ^ s->c;
    s->a = swap_halves(s->a) + s->d;
    s->c += s->b;
    s->d = turn(s->d, 21) ^ s->a;
    s->b = turn(s->b, 17) ^ s->c;
    s->c = swap_halves(s->c);
}

INLINE sip_state sip_start(ulong4 keys) {
    return (sip_state){keys.s0, keys.s1, keys.s2, keys.s3};
}

/* All of a step but its last round. */
INLINE void sip_absorb(sip_state *s, ulong word) {
    s->d ^= word;
    sip_round(s);
    sip_round(s);
    s->a ^= word;
    s->c ^= 0xff;
    UNROLL
    for (int i = 0; i < 3; i++)
        sip_round(s);
}

INLINE ulong sip_step(sip_state *s, ulong word) {
    sip_absorb(s, word);
    sip_round(s);
    return s->a ^ s->b ^ s->c ^ s->d;
}

/* The low half of sip_step(). In the last round `a` cancels, and half of the rest is not needed. */
INLINE uint sip_low_half(sip_state s, ulong word) {
    sip_absorb(&s, word);
    s.c += s.d;
    const uint2 b = as_uint2(turn(s.b, 13) ^ (s.a + s.b)), d = as_uint2(turn(s.d, 16) ^ s.c);
    const uint2 c = as_uint2(s.c + as_ulong(b));
    return funnel(b.x, b.y, 17) ^ funnel(d.x, d.y, 21) ^ c.x ^ c.y;
}
