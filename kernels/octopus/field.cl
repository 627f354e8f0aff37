/* Arithmetic modulo Q, and what the two routes to a polynomial's values have in common.
 *
 * A work-group of THREADS work-items takes GROUPS groups of 32 nonces. A route defines:
 *
 *   header_tables, route_scratch        in global and in local memory
 *   tables_fill(tables, curve, scratch) called by one whole work-group for each new header
 *   evaluate(tables, groups, scratch)   turns each group's coefficients into its values
 *
 * The caller puts a barrier on either side of evaluate(). */

#define Q 1032193
#define Q_INVERSE 0x0ff04001u /* modulo 2^32 */
#define GENERATOR 11
#define TERMS 1024 /* of a polynomial, and the number of points */
#define GROUPS (THREADS / GROUP_NONCES)

/* The padding puts the groups' words in different banks. */
typedef union {
    uint words[TERMS + 8];
    uint4 quads[TERMS / 4 + 2];
} nonce_group;

/* Point t is a w^2t + b w^t + c. */
typedef struct {
    uint a, b, c, w;
} curve;

INLINE void local_barrier(void) {
    barrier(CLK_LOCAL_MEM_FENCE);
}

/* wide / 2^32 modulo Q, by Montgomery's method. Its magnitude is at most Q / 2 + |wide| / 2^32. */
INLINE int reduce(long wide) {
    const int multiple = (int)((uint)wide * Q_INVERSE);
    return (int)(wide >> 32) - mul_hi(multiple, Q);
}

/* From a magnitude under Q. */
INLINE uint residue(int x) {
    return min((uint)x, (uint)(x + Q));
}

/* The rest is slower, and serves the tables. */

INLINE uint times(uint x, uint y) {
    return (uint)((ulong)x * y % Q);
}

/* The factor that leaves x once reduce() has divided by 2^32. */
INLINE int scaled(uint x) {
    return (int)(((ulong)x << 32) % Q);
}

INLINE uint power(uint base, uint exponent) {
    uint result = 1;
    ROLLED
    for (exponent %= Q - 1; exponent > 0; exponent /= 2, base = times(base, base))
        result = exponent % 2 ? times(result, base) : result;
    return result;
}

INLINE uint inverse(uint x) {
    return power(x, Q - 2);
}

/* 2, 3 and 7 are the primes of Q - 1. */
INLINE uint generator_of(ulong key) {
    uint exponent = (uint)(key % (Q - 2)) + 1;
    while (exponent % 2 == 0 || exponent % 3 == 0 || exponent % 7 == 0)
        exponent = exponent % 2 == 0   ? exponent / 2
                   : exponent % 3 == 0 ? exponent / 3
                                       : exponent / 7;
    return power(GENERATOR, exponent);
}

INLINE curve curve_of(ulong4 keys) {
    curve k = {.a = generator_of(keys.s0), .b = generator_of(keys.s1), .w = generator_of(keys.s3)};
    do
        k.c = generator_of(keys.s2++);
    while (times(k.b, k.b) == times(4 * k.a, k.c));
    return k;
}
