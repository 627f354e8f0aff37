/* The main loop, a work-item to a hash. Each turn changes two cells whose places depend on the turn
 * before, so the memory's rate of random accesses bounds the speed, given hashes enough. */

/* AES from one copy of the table. A clash of banks is nothing beside the wait for memory, while
 * more copies would limit how many groups run at once, and on NVIDIA's GPUs shrink the cache in
 * which the accesses wait. */
INLINE uint plain_column(__local const uint *t, uint4 s) {
    return t[s.x & 0xff] ^ rotate(t[s.y >> 8 & 0xff], 8u) ^ rotate(t[s.z >> 16 & 0xff], 16u) ^
           rotate(t[s.w >> 24], 24u);
}

INLINE uint4 plain_round(__local const uint *t, uint4 s) {
    return (uint4)(plain_column(t, s), plain_column(t, s.yzwx), plain_column(t, s.zwxy),
                   plain_column(t, s.wxyz));
}

/* cn/1 changes two bits of byte 11, by three of its bits. */
INLINE ulong2 tweaked(ulong2 cell) {
    const uint byte = (uint)cell.y >> 24;
    const uint choice = (byte & 1) | (byte >> 3 & 6);
    cell.y ^= (0x13110301u >> 4 * choice & 3) << 28;
    return cell;
}

/* floor(2 sqrt(2^64 + x)) - 2^33, without doubles. A float's root is within 2^13 of that, and one
 * step of Newton's within 1. What a square misses by is small, so 64 bits hold it. */
INLINE ulong root_of(ulong x) {
    const float rough = 2 * sqrt(0x1p64f + (float)x);
    ulong root = (ulong)rough;
    root += convert_int_rte((float)(long)(4 * x - root * root) / (2 * rough));
    const long missing = 4 * x - root * root;
    return root - (missing < 0) + (missing > 2 * (long)root) - (1UL << 33);
}

/* The other three cells of a line, which cn/2 moves round. */
typedef struct {
    ulong2 u, v, z;
} neighbours;

INLINE neighbours neighbours_of(pad own, uint offset) {
    return (neighbours){*cell_at(own, offset ^ 16), *cell_at(own, offset ^ 32),
                        *cell_at(own, offset ^ 48)};
}

INLINE void move_round(pad own, uint offset, neighbours line, ulong2 a, ulong2 b, ulong2 e) {
    *cell_at(own, offset ^ 16) = line.z + e;
    *cell_at(own, offset ^ 32) = line.u + b;
    *cell_at(own, offset ^ 48) = line.v + a;
}

INLINE void take_turns(__local const uint *t, uint turns, __global hash_state *state, pad own,
                       int variant) {
    ulong2 a = state->a, b = state->b, e = state->e;
    ulong quotient = state->quotient, root = state->root;
    const ulong2 tweak = (ulong2)(0, variant == 1 ? state->tweak : 0);
    ROLLED
    for (uint turn = 0; turn < turns; turn++) {
        const uint j = a.x;
        const uint4 first = as_uint4(*cell_at(own, j));
        if (variant == 2)
            move_round(own, j, neighbours_of(own, j), a, b, e);
        const ulong2 c = as_ulong2(plain_round(t, first)) ^ a;
        *cell_at(own, j) = variant == 1 ? tweaked(c ^ b) : c ^ b;

        const uint k = c.x;
        ulong2 d = *cell_at(own, k);
        neighbours line;
        if (variant == 2) {
            line = neighbours_of(own, k);
            const ulong earlier = quotient ^ root << 32;
            const uint divisor = ((uint)c.x + 2 * (uint)root) | 0x80000001;
            const ulong whole = c.y / divisor;
            quotient = upsample((uint)c.y - (uint)whole * divisor, (uint)whole);
            root = root_of(c.x + quotient);
            d.x ^= earlier;
        }
        ulong2 product = (ulong2)(mul_hi(c.x, d.x), c.x * d.x);
        if (variant == 2) {
            line.u ^= product;
            product ^= line.v;
            move_round(own, k, line, a, b, e);
        }
        a += product;
        *cell_at(own, k) = a ^ tweak;
        a ^= d;
        e = b;
        b = c;
    }
    state->a = a, state->b = b, state->e = e;
    state->quotient = quotient, state->root = root;
}

/* The host chooses the size of the work-groups by timing them. */
#define LOOP_KERNEL(name, variant)                                                                 \
    __kernel void name(PARAMETERS) {                                                               \
        const address buffers[] = BUFFERS;                                                         \
        __local uint t[256];                                                                       \
        for (uint byte = get_local_id(0); byte < 256; byte += get_local_size(0))                   \
            t[byte] = table[byte];                                                                 \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
        const uint hash = get_global_id(0);                                                        \
        if (hash < step.hashes)                                                                    \
            take_turns(t, step.count, &states[hash], pad_in(buffers, &step, hash), variant);       \
    }

LOOP_KERNEL(loop0, 0)
LOOP_KERNEL(loop1, 1)
LOOP_KERNEL(loop2, 2)
