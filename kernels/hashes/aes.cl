/* A round of AES, without its key. It looks up one table in local memory, and rotates the answers.
 * The table is there COPIES times, interleaved, so that neighbouring work-items use different
 * banks. */

typedef struct {
    uint entries[256][COPIES];
} aes_table;

/* Multiplies each byte by x in AES's field. */
INLINE uint doubled(uint bytes) {
    uint tops = bytes & 0x80808080;
    return (bytes ^ tops) * 2 ^ (tops >> 7) * 0x1b;
}

INLINE uint field_product(uint a, uint b) {
    uint product = 0;
    for (; b != 0; b >>= 1, a = doubled(a))
        product ^= b & 1 ? a : 0;
    return product;
}

/* The S-box's answer, as the column that it makes from the first row. The inverse is byte^254. */
INLINE uint aes_entry(uint byte) {
    uint inverse = 1;
    ROLLED
    for (int i = 0; i < 7; i++) {
        byte = field_product(byte, byte);
        inverse = field_product(inverse, byte);
    }
    uint spread = inverse ^ inverse << 1 ^ inverse << 2 ^ inverse << 3 ^ inverse << 4;
    uint s = (spread ^ spread >> 8 ^ 0x63) & 0xff;
    return s * 0x01010100 ^ doubled(s) * 0x01000001;
}

INLINE uint look_up(__local const aes_table *t, uint column, int row) {
    uint own = get_local_id(0) % COPIES;
#if HAS_IDLE_MULTIPLIER
    uint entry; /* a dot product picks the byte, scales it and adds the copy's address */
    __asm__ volatile("{ .reg .u32 at; dp4a.u32.u32 at, %1, %2, %3; ld.shared.u32 %0, [at]; }"
                     : "=r"(entry)
                     : "r"(column), "r"(4u * COPIES << 8 * row),
                       "r"((uint)(size_t)&t->entries[0][own]));
    return entry;
#else
    return t->entries[column >> 8 * row & 0xff][own];
#endif
}

INLINE uint aes_column(__local const aes_table *t, uint4 s) {
    return look_up(t, s.x, 0) ^ rotate(look_up(t, s.y, 1), 8u) ^ rotate(look_up(t, s.z, 2), 16u) ^
           rotate(look_up(t, s.w, 3), 24u);
}

INLINE uint4 aes_round(__local const aes_table *t, uint4 s) {
    return (uint4)(aes_column(t, s), aes_column(t, s.yzwx), aes_column(t, s.zwxy),
                   aes_column(t, s.wxyz));
}

/* Called by all of the group's `threads` work-items. Synchronises. */
INLINE void aes_fill(__local aes_table *t, uint threads) {
    for (uint byte = get_local_id(0); byte < 256; byte += threads) {
        uint entry = aes_entry(byte);
        ROLLED
        for (uint i = 0; i < COPIES; i++)
            t->entries[byte][(byte + i) % COPIES] = entry;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

INLINE uint aes_substitute(__local const aes_table *t, uint word, int byte) {
    return look_up(t, word, byte) >> 8 & 0xff;
}
