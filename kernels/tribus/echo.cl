/* ECHO-512 of 64 bytes: ten rounds over sixteen AES states. */

#define MESSAGE_BITS 512
#define FIRST_DIGEST_WORD 8

typedef struct {
    aes_table aes;
    uint4 first_round[16]; /* the words that hold no digest, after their first substitution */
} tables;

INLINE uint4 echo_substitute(__local const tables *t, uint4 word, uint round, uint place) {
    word = aes_round(&t->aes, word);
    word.x ^= MESSAGE_BITS + 16 * round + place;
    return aes_round(&t->aes, word);
}

/* The chaining value, and after the digest its padding and the sizes. */
INLINE uint4 echo_fixed_word(uint place) {
    return (uint4)(place == 12                ? 0x80
                   : place < 8 || place == 15 ? MESSAGE_BITS
                                              : 0,
                   0, 0, place == 14 ? MESSAGE_BITS << 16 : 0);
}

INLINE void tables_fill(__local tables *t) {
    aes_fill(&t->aes, THREADS);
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
