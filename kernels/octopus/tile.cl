/* A product of matrices of bytes, 16 x 32 by 32 x 8, added to 16 x 8 sums, by 32 work-items.
 *
 * In memory each operand is 32 parts, one for each work-item. With r = lane / 4 and
 * k = 4 * (lane % 4), a part of the left one has the four bytes from (r, k), from (r + 8, k), from
 * (r, k + 16) and from (r + 8, k + 16). A part of the right one has rows k and k + 16 onward of
 * column r. The work-item's sums are those of rows r and r + 8 in columns k / 2 and k / 2 + 1. */

#define LANES 32

INLINE uint tile_lane(void) {
    return get_local_id(0) % LANES;
}

#if NVIDIA_GENERATION >= 8

typedef uint4 left_tile;
typedef uint2 right_tile;

INLINE left_tile load_left(__global const uint4 *parts) {
    return parts[tile_lane()];
}

INLINE right_tile load_right(__local const uint2 *parts) {
    return parts[tile_lane()];
}

INLINE uint4 add_product(uint4 sums, left_tile left, right_tile right) {
    uint s0 = sums.s0, s1 = sums.s1, s2 = sums.s2, s3 = sums.s3;
    __asm__ volatile("mma.sync.aligned.m16n8k32.row.col.s32.u8.u8.s32 {%0, %1, %2, %3}, "
                     "{%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : "+r"(s0), "+r"(s1), "+r"(s2), "+r"(s3)
                     : "r"(left.s0), "r"(left.s1), "r"(left.s2), "r"(left.s3), "r"(right.s0),
                       "r"(right.s1));
    return (uint4)(s0, s1, s2, s3);
}

#else

/* The plain twin reads the other work-items' parts where they lie. */
typedef __global const uint4 *left_tile;
typedef __local const uint2 *right_tile;

INLINE left_tile load_left(__global const uint4 *parts) {
    return parts;
}

INLINE right_tile load_right(__local const uint2 *parts) {
    return parts;
}

INLINE uint4 add_product(uint4 sums, left_tile left, right_tile right) {
    const uint row = tile_lane() / 4, column = tile_lane() % 4 * 2;
    ROLLED
    for (uint n = 0; n < 16; n++) {
        const uint part = n / 4, shift = n % 4 * 8;
        const uint4 l = left[4 * row + part] >> shift & 255;
        const uint4 r =
            (uint4)(right[4 * column + part], right[4 * column + 4 + part]) >> shift & 255;
        sums += l.s0011 * r.s0202 + l.s2233 * r.s1313;
    }
    return sums;
}

#endif
