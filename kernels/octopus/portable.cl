/* The portable route: a polynomial's values by five convolutions with sequences of the header.
 *
 * With g = b / 2a and e = c - a g^2, point t is a (w^t + g)^2 + e. So:
 *   1. F(x) = D(x + e) is a Taylor shift, which is a convolution between weights of factorials.
 *   2. E(u) = F(a (u + g)^2) is another. Its even and its odd coefficients are a convolution each.
 *   3. E(w^t) is the sum of a chirp transform of each, since 2tm = t^2 + m^2 - (t - m)^2.
 * Step 2 shares a transform and step 3 a transform back, which leaves four stages of: weigh,
 * transform, multiply, transform back. Each step gives its results in the reverse of the order in
 * which it took its input, and the tables allow for that. */

enum { SHIFT, EVEN, ODD, CHIRP, STAGES };

typedef struct {
    root_table roots;
    int weights[STAGES + 1][TERMS]; /* before each stage, and after the last */
    int4 spectra[STAGES + 1][HELD / 4]
                [THREADS]; /* CHIRP's is for the odd half, the last the even */
    uint factorials[LENGTH];
} header_tables;

typedef exchange route_scratch;

INLINE uint weight_of(uint stage, uint n, curve k, __global const uint *factorials) {
    const uint mirrored = TERMS - 1 - n;
    switch (stage) {
    case SHIFT:
        return factorials[n];
    case EVEN:
        return times(times(power(k.a, mirrored), factorials[2 * mirrored]),
                     inverse(factorials[mirrored]));
    case ODD: /* which begins with the even half's transform */
        return times(power(k.w, n * n), inverse(factorials[2 * n]));
    case CHIRP:
        return times(power(k.w, n * n + n), inverse(factorials[2 * n + 1]));
    default:
        return power(k.w, mirrored * mirrored);
    }
}

/* What joins an input to an output whose two places add up to `sum`. */
INLINE uint sequence_at(uint stage, int sum, uint base, __global const uint *factorials) {
    const int lag = TERMS - 1 - sum;
    if (stage >= CHIRP)
        return power(base, stage == CHIRP ? lag * lag - lag : lag * lag);
    const int n = stage == SHIFT ? -lag : stage == EVEN ? 2 * lag : 2 * lag - 1;
    return n < 0 ? 0 : times(power(base, n), inverse(factorials[n]));
}

INLINE void tables_fill(__global header_tables *tables, curve k, __local route_scratch *scratch) {
    const uint t = get_local_id(0);
    roots_fill(&tables->roots);
    if (t == 0) {
        ROLLED /* or NVIDIA takes half a minute to compile it */
        for (uint n = 0, factorial = 1; n < LENGTH; factorial = times(factorial, ++n))
            tables->factorials[n] = factorial;
    }
    const uint g = times(k.b, inverse(2 * k.a)), e = (k.c + Q - times(k.a, times(g, g))) % Q;
    const uint one_part = inverse(LENGTH);
    ROLLED
    for (uint stage = 0; stage <= STAGES; stage++) {
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        ROLLED
        for (uint n = t; n < TERMS; n += THREADS)
            tables->weights[stage][n] = scaled(weight_of(stage, n, k, tables->factorials));
        const uint base = stage == SHIFT ? e : stage < CHIRP ? g : inverse(k.w);
        ROLLED
        for (uint i = 0; i < HELD; i++) {
            const uint sum = (LENGTH - t - THREADS * i) % LENGTH;
            scratch->words[place(0, i)] = sequence_at(stage, sum, base, tables->factorials);
        }
        int v[HELD];
        UNROLL
        for (uint i = 0; i < HELD; i++)
            v[i] = scratch->words[place(0, i)];
        transform(v, &tables->roots, scratch);
        UNROLL
        for (uint i = 0; i < HELD; i++)
            ((__global int *)&tables->spectra[stage][i / 4][t])[i % 4] =
                scaled(times(residue(v[i] % Q), one_part));
    }
}

INLINE int spectrum_at(__global const header_tables *tables, uint stage, uint i) {
    const int4 quad = tables->spectra[stage][i / 4][get_local_id(0)];
    return i % 4 == 0 ? quad.x : i % 4 == 1 ? quad.y : i % 4 == 2 ? quad.z : quad.w;
}

/* `kept` holds F's spectrum from EVEN to ODD, and then the even half's until CHIRP. */
INLINE void multiply(int *v, int *kept, __global const header_tables *tables, uint stage) {
    if (stage == CHIRP) {
        UNROLL
        for (uint i = 0; i < HELD; i++)
            v[i] = reduce((long)v[i] * spectrum_at(tables, CHIRP, i) +
                          (long)kept[i] * spectrum_at(tables, STAGES, i));
        return;
    }
    UNROLL
    for (uint i = 0; i < HELD; i++) {
        const int factor = stage == ODD ? kept[i] : v[i];
        kept[i] = v[i];
        v[i] = reduce((long)factor * spectrum_at(tables, stage, i));
    }
}

INLINE void weigh(int *v, __global const header_tables *tables, uint stage) {
    UNROLL
    for (uint i = 0; i < HELD / 2; i++) {
        v[i] = reduce((long)v[i] * tables->weights[stage][get_local_id(0) + THREADS * i]);
        v[i + HELD / 2] = 0;
    }
}

INLINE void evaluate(__global const header_tables *tables, __local nonce_group *groups,
                     __local route_scratch *scratch) {
    const uint t = get_local_id(0);
    ROLLED
    for (uint group = 0; group < GROUPS; group++) {
        int v[HELD], kept[HELD] = {0};
        UNROLL
        for (uint i = 0; i < HELD / 2; i++)
            v[i] = groups[group].words[t + THREADS * i];
        ROLLED
        for (uint stage = 0; stage < STAGES; stage++) {
            weigh(v, tables, stage);
            transform(v, &tables->roots, scratch);
            multiply(v, kept, tables, stage);
            transform_back(v, &tables->roots, scratch);
        }
        weigh(v, tables, STAGES);
        UNROLL
        for (uint i = 0; i < HELD / 2; i++)
            groups[group].words[TERMS - 1 - t - THREADS * i] = residue(v[i]);
    }
}
