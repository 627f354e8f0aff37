/* ECHO-512 of 64 bytes: ten rounds over sixteen AES states.
 *
 * AES looks up one table in local memory, and rotates the answers. The table is there COPIES times,
 * interleaved, so that neighbouring work-items use different banks. */

#define MESSAGE_BITS 512
#define FIRST_DIGEST_WORD 8

typedef struct {
    uint aes[256][COPIES];
    uint4 first_round[16]; /* the words that hold no digest, after their first substitution */
} tables;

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

INLINE uint look_up(__local const tables *t, uint column, int row) {
    uint own = get_local_id(0) % COPIES;
#if HAS_IDLE_MULTIPLIER
    uint entry; /* a dot product picks the byte, scales it and adds the copy's address */
    __asm__ volatile("{ .reg .u32 at; dp4a.u32.u32 at, %1, %2, %3; ld.shared.u32 %0, [at]; }"
                     : "=r"(entry)
                     : "r"(column), "r"(4u * COPIES << 8 * row),
                       "r"((uint)(size_t)&t->aes[0][own]));
    return entry;
#else
    return t->aes[column >> 8 * row & 0xff][own];
#endif
}

INLINE uint aes_column(__local const tables *t, uint4 s) {
    return look_up(t, s.x, 0) ^ rotate(look_up(t, s.y, 1), 8u) ^ rotate(look_up(t, s.z, 2), 16u) ^
           rotate(look_up(t, s.w, 3), 24u);
}

INLINE uint4 aes_round(__local const tables *t, uint4 s) {
    return (uint4)(aes_column(t, s), aes_column(t, s.yzwx), aes_column(t, s.zwxy),
                   aes_column(t, s.wxyz));
}

INLINE uint4 echo_substitute(__local const tables *t, uint4 word, uint round, uint place) {
    word = aes_round(t, word);
    word.x ^= MESSAGE_BITS + 16 * round + place;
    return aes_round(t, word);
}

/* The chaining value, and after the digest its padding and the sizes. */
INLINE uint4 echo_fixed_word(uint place) {
    return (uint4)(place == 12                ? 0x80
                   : place < 8 || place == 15 ? MESSAGE_BITS
                                              : 0,
                   0, 0, place == 14 ? MESSAGE_BITS << 16 : 0);
}

INLINE void tables_fill(__local tables *t) {
    for (uint byte = get_local_id(0); byte < 256; byte += THREADS) {
        uint entry = aes_entry(byte);
        ROLLED
        for (uint i = 0; i < COPIES; i++)
            t->aes[byte][(byte + i) % COPIES] = entry;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    uint place = get_local_id(0);
    if (place < 16)
        t->first_round[place] = echo_substitute(t, echo_fixed_word(place), 0, place);
    barrier(CLK_LOCAL_MEM_FENCE);
}

INLINE uint4 doubled_word(uint4 w) {
    return (uint4)(doubled(w.x), doubled(w.y), doubled(w.z), doubled(w.w));
}

/* Shifts the rows of words, and mixes their columns. */
INLINE void echo_mix(uint4 *w) {
    uint4 shifted[16];
    UNROLL
    for (int i = 0; i < 16; i++)
        shifted[i] = w[(i + 4 * (i % 4)) % 16];
    UNROLL
    for (int i = 0; i < 16; i += 4) {
        const uint4 a = shifted[i], b = shifted[i + 1], c = shifted[i + 2], d = shifted[i + 3];
        const uint4 ab = doubled_word(a ^ b), bc = doubled_word(b ^ c), cd = doubled_word(c ^ d);
        w[i] = ab ^ b ^ (c ^ d);
        w[i + 1] = bc ^ a ^ (c ^ d);
        w[i + 2] = cd ^ d ^ (a ^ b);
        w[i + 3] = w[i] ^ w[i + 1] ^ w[i + 2] ^ (a ^ b) ^ (c ^ d);
    }
}

INLINE void echo_round(__local const tables *t, uint4 *w, uint round) {
    UNROLL
    for (int i = 0; i < 16; i++)
        w[i] = echo_substitute(t, w[i], round, i);
    echo_mix(w);
}

/* Bytes 28 to 31 of the hash. The last round stands apart, so that the compiler drops the two
 * thirds of it that they do not need. */
INLINE uint echo_top(__local const tables *t, const uint4 *digest) {
    uint4 w[16];
    UNROLL
    for (int i = 0; i < 16; i++)
        w[i] = i / 4 == FIRST_DIGEST_WORD / 4 ? echo_substitute(t, digest[i % 4], 0, i)
                                              : t->first_round[i];
    echo_mix(w);
    ROLLED
    for (uint round = 1; round < 9; round++)
        echo_round(t, w, round);
    echo_round(t, w, 9);
    return digest[1].w ^ w[1].w ^ w[9].w;
}
