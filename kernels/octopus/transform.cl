/* The number-theoretic transform of length 2,048, by 128 work-items that hold 16 numbers each.
 *
 * Its 11 levels go in three passes of 4, 4 and 3, with an exchange through local memory between.
 * A work-item writes only where it last read, so an exchange needs one barrier. The way back is the
 * transpose: the same levels and roots in reverse order. Numbers are signed and reduced only where
 * they are multiplied, for which 32 bits leave just enough room. */

#define LENGTH 2048
#define HELD 16
#define PASSES 3

/* Two roots, each with the quotient of Shoup's method. Root 2^level + i of a work-item's 15 serves
 * block i of that level. A pass has 1, 16 or 128 different sets of them. */
#define ROOT_SETS 160
typedef int4 root_table[HELD / 2][ROOT_SETS];

/* The padding keeps every pass free of bank conflicts. */
typedef union {
    int words[16 * 152];
    int4 quads[4 * 152];
} exchange;

INLINE uint root_set(uint pass) {
    return pass == 0 ? 0 : pass == 1 ? 16 + get_local_id(0) / 8 : 32 + get_local_id(0);
}

INLINE void roots_fill(__global root_table *roots) {
    const uint primitive = power(GENERATOR, (Q - 1) / LENGTH);
    ROLLED
    for (uint at = get_local_id(0); at < ROOT_SETS * HELD; at += THREADS) {
        const uint set = at / HELD, slot = max(at % HELD, 1u), blocks = 1 << (31 - clz(slot));
        const uint block = (set < 32 ? set % 16 : set - 32) * blocks + slot - blocks;
        uint reversed = 0;
        for (uint bit = 0; bit < 10; bit++)
            reversed |= (block >> bit & 1) << (9 - bit);
        const uint root = power(primitive, reversed);
        const int centred = root > Q / 2 ? (int)root - Q : (int)root;
        __global int *pair = (__global int *)&(*roots)[at % HELD / 2][set] + at % 2 * 2;
        pair[0] = centred;
        pair[1] = (int)(centred * 0x100000000L / Q);
    }
}

/* Between -Q / 2 and 3Q / 2, for any x. */
INLINE int times_root(int x, int2 root) {
    return (int)((uint)x * (uint)root.x - (uint)mul_hi(x, root.y) * Q);
}

INLINE void butterflies(int *v, __global const root_table *roots, uint pass, bool back) {
    UNROLL
    for (uint step = 0; step < 4; step++) {
        const uint level = back ? 3 - step : step, reach = 8 >> level;
        if (pass == 2 && level == 0)
            continue;
        UNROLL
        for (uint n = 0; n < HELD / 2; n++) {
            const uint block = n / reach, low = n + block * reach, slot = (1 << level) + block;
            const int4 two = (*roots)[slot / 2][root_set(pass)];
            const int2 root = slot % 2 ? two.hi : two.lo;
            const bool is_one = pass == 0 && block == 0;
            const int x = v[low];
            const int y = back || is_one ? v[low + reach] : times_root(v[low + reach], root);
            v[low] = x + y;
            v[low + reach] = !back || is_one ? x - y : times_root(x - y, root);
        }
    }
}

/* Where number k of this work-item lies, during a pass. */
INLINE uint place(uint pass, uint k) {
    const uint t = get_local_id(0);
    return pass == 0   ? t + t / 32 * 4 + 152 * k
           : pass == 1 ? t / 8 * 152 + t % 8 + 8 * k + k / 4 * 4
                       : t / 8 * 152 + t % 8 * 16 + t % 8 / 2 * 4 + k;
}

INLINE void hand_over(int *v, __local exchange *shared, uint from, uint to) {
    UNROLL
    for (uint k = 0; k < HELD; k += from == 2 ? 4 : 1) {
        if (from == 2)
            shared->quads[place(from, 0) / 4 + k / 4] = (int4)(v[k], v[k + 1], v[k + 2], v[k + 3]);
        else
            shared->words[place(from, k)] = v[k];
    }
    local_barrier();
    UNROLL
    for (uint k = 0; k < HELD; k += to == 2 ? 4 : 1) {
        if (to == 2) {
            const int4 quad = shared->quads[place(to, 0) / 4 + k / 4];
            v[k] = quad.x, v[k + 1] = quad.y, v[k + 2] = quad.z, v[k + 3] = quad.w;
        } else {
            v[k] = shared->words[place(to, k)];
        }
    }
}

/* Work-item t gives numbers t + 128k, of magnitude under Q, and gets 16 of the spectrum, of
 * magnitude under 27Q. */
INLINE void transform(int *v, __global const root_table *roots, __local exchange *shared) {
    butterflies(v, roots, 0, false);
    hand_over(v, shared, 0, 1);
    butterflies(v, roots, 1, false);
    hand_over(v, shared, 1, 2);
    butterflies(v, roots, 2, false);
}

/* From a spectrum of magnitude under Q, gives 2,048 times number -n in the place of number n. */
INLINE void transform_back(int *v, __global const root_table *roots, __local exchange *shared) {
    butterflies(v, roots, 2, true);
    hand_over(v, shared, 2, 1);
    butterflies(v, roots, 1, true);
    hand_over(v, shared, 1, 0);
    butterflies(v, roots, 0, true);
}
