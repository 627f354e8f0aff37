/* The tensor route: a polynomial's values by products of matrices of bytes.
 *
 * The whole matrix of powers X[t]^j would be 3 MiB, which every work-group would have to read. So
 * the table has only the first SPAN powers. It multiplies each piece of SPAN coefficients, and
 * Horner's rule in X[t]^SPAN joins the pieces. A number is three bytes, so a product is nine.
 *
 * A tile's 16 rows are points. Its 8 columns are the lower and the upper half of each group's
 * polynomial, which gives a work-item both halves of one group at two points. */

#define SPAN 64
#define LIMBS 3
#define TILE_POINTS 16
#define TILE_TERMS 32
#define HALF (TERMS / 2)
#define SPAN_TILES (SPAN / TILE_TERMS)

typedef struct {
    uint4 powers[TERMS / TILE_POINTS][SPAN_TILES][LIMBS][LANES];
    int2 strides[TERMS]; /* X^SPAN and X^HALF */
} header_tables;

typedef struct {
    uint2 coefficients[HALF / TILE_TERMS][LIMBS][LANES];
} route_scratch;

/* One byte of each of four numbers. */
INLINE uint limb_of(uint4 numbers, uint limb) {
    const uint4 bytes = numbers >> 8 * limb & 255;
    return bytes.s0 | bytes.s1 << 8 | bytes.s2 << 16 | bytes.s3 << 24;
}

INLINE void tables_fill(__global header_tables *tables, curve k, __local route_scratch *scratch) {
    (void)scratch;
    ROLLED
    for (uint t = get_local_id(0); t < TERMS; t += THREADS) {
        const uint u = power(k.w, t), x = (times(times(k.a, u) + k.b, u) + k.c) % Q;
        tables->strides[t] = (int2)(scaled(power(x, SPAN)), scaled(power(x, HALF)));
        uint next = scaled(1);
        ROLLED
        for (uint j = 0; j < SPAN; j += 4) {
            uint4 four = next;
            four.s1 = times(four.s0, x);
            four.s2 = times(four.s1, x);
            four.s3 = times(four.s2, x);
            next = times(four.s3, x);
            const uint lane = t % 8 * 4 + j / 4 % 4, word = t / 8 % 2 + j / 16 % 2 * 2;
            for (uint limb = 0; limb < LIMBS; limb++)
                ((__global uint *)&tables
                     ->powers[t / TILE_POINTS][j / TILE_TERMS][limb][lane])[word] =
                    limb_of(four, limb);
        }
    }
}

INLINE void split_coefficients(__local const nonce_group *groups, __local route_scratch *scratch) {
    const uint lane = tile_lane(), column = lane / 4;
    __local const uint4 *quads = groups[column / 2].quads + column % 2 * HALF / 4 + lane % 4;
    ROLLED
    for (uint tile = get_local_id(0) / LANES; tile < HALF / TILE_TERMS; tile += THREADS / LANES) {
        const uint4 low = quads[8 * tile], high = quads[8 * tile + 4];
        UNROLL
        for (uint limb = 0; limb < LIMBS; limb++)
            scratch->coefficients[tile][limb][lane] =
                (uint2)(limb_of(low, limb), limb_of(high, limb));
    }
}

/* One step of Horner's rule. `sums[n]` has the products of weight 256^n. A top byte is under 16,
 * so `low` and `high` fit 32 bits for a SPAN of up to 128. */
INLINE int4 join_piece(int4 values, int4 strides, const uint4 *sums) {
    const uint4 low = sums[0] + (sums[1] << 8), high = sums[2] + (sums[3] << 8) + (sums[4] << 16);
#define JOIN(i) reduce((long)values.i *strides.i + (long)((ulong)high.i * 65536 + low.i))
    return (int4)(JOIN(s0), JOIN(s1), JOIN(s2), JOIN(s3));
#undef JOIN
}

INLINE int4 evaluate_tile(__global const header_tables *tables, uint tile, int4 strides,
                          __local const route_scratch *scratch) {
    left_tile powers[SPAN_TILES][LIMBS];
    UNROLL
    for (uint n = 0; n < SPAN_TILES * LIMBS; n++)
        powers[n / LIMBS][n % LIMBS] = load_left(tables->powers[tile][n / LIMBS][n % LIMBS]);
    int4 values = 0;
    ROLLED
    for (int piece = HALF / SPAN - 1; piece >= 0; piece--) {
        uint4 sums[2 * LIMBS - 1] = {0};
        UNROLL
        for (uint n = 0; n < SPAN_TILES * LIMBS; n++) {
            const uint step = n / LIMBS, limb = n % LIMBS;
            const right_tile right =
                load_right(scratch->coefficients[piece * SPAN_TILES + step][limb]);
            UNROLL
            for (uint other = 0; other < LIMBS; other++)
                sums[limb + other] = add_product(sums[limb + other], powers[step][other], right);
        }
        values = join_piece(values, strides, sums);
    }
    return values;
}

INLINE uint join_halves_of(int2 halves, int stride) {
    return residue(reduce((long)halves.s0 * scaled(1) + (long)halves.s1 * stride));
}

INLINE void evaluate(__global const header_tables *tables, __local nonce_group *groups,
                     __local route_scratch *scratch) {
    split_coefficients(groups, scratch);
    local_barrier();
    __local uint *words = groups[tile_lane() % 4].words;
    ROLLED
    for (uint tile = get_local_id(0) / LANES; tile < TERMS / TILE_POINTS; tile += THREADS / LANES) {
        const uint t = tile * TILE_POINTS + tile_lane() / 4;
        const int4 strides = (int4)(tables->strides[t], tables->strides[t + 8]);
        const int4 halves = evaluate_tile(tables, tile, strides.s0022, scratch);
        words[t] = join_halves_of(halves.lo, strides.s1);
        words[t + 8] = join_halves_of(halves.hi, strides.s3);
    }
}
