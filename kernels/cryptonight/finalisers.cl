/* The four hashes of the last Keccak state. They are a thousandth of the work, so they are written
 * for size. Each takes the 200 bytes followed by zeros, as four blocks of eight words, and may
 * change them. */

#define STATE_WORDS 25
#define STATE_BITS (64 * STATE_WORDS)

INLINE ulong big_endian(ulong word) {
    return upsample(swap_bytes(word), swap_bytes(word >> 32));
}

INLINE void blake_compress(uint *chain, const ulong *block, uint bits) {
    uint v[16];
    for (int i = 0; i < 8; i++) {
        v[i] = chain[i];
        v[8 + i] = pi_word(i) ^ (i == 4 || i == 5 ? bits : 0);
    }
    ROLLED
    for (int step = 0; step < 14 * 16; step++) {
        const int row = step / 16 % DIFFERENT_ROUNDS, input = step % 16;
        const int g = input / 2, slant = g / 4, late = input % 2, word = word_for(row, input);
        const int a = g % 4, b = 4 + (g + slant) % 4, c = 8 + (g + 2 * slant) % 4,
                  d = 12 + (g + 3 * slant) % 4;
        v[a] += v[b] +
                (swap_bytes(block[word / 2] >> word % 2 * 32) ^ pi_word(word_for(row, input ^ 1)));
        v[d] = rotate(v[d] ^ v[a], late ? 24u : 16u);
        v[c] += v[d];
        v[b] = rotate(v[b] ^ v[c], late ? 25u : 20u);
    }
    for (int i = 0; i < 8; i++)
        chain[i] ^= v[i] ^ v[8 + i];
}

INLINE void blake_256(ulong *words, ulong *digest) {
    uint chain[8] = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                     0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};
    words[STATE_WORDS] = 0x80;
    words[30] = big_endian(1);
    words[31] = big_endian(STATE_BITS);
    ROLLED
    for (uint block = 0; block < 4; block++)
        blake_compress(chain, words + 8 * block, min(512 * (block + 1), (uint)STATE_BITS));
    for (int i = 0; i < 4; i++)
        digest[i] = big_endian(upsample(chain[2 * i], chain[2 * i + 1]));
}

INLINE ulong doubled_column(ulong bytes) {
    return upsample(doubled(bytes >> 32), doubled(bytes));
}

/* Grøstl's P or Q. A word is a column, with row 0 in its lowest byte. */
INLINE void groestl_permute(__local const aes_table *t, ulong *columns, bool is_q) {
    const uint shifts = is_q ? 0x64207531 : 0x76543210; /* a hex digit for each row */
    const uint factors = 0x75354322;                    /* of the rows from a byte's own on */
    ROLLED
    for (uint round = 0; round < 10; round++) {
        ulong before[8];
        for (uint i = 0; i < 8; i++)
            before[i] =
                is_q ? ~columns[i] ^ (ulong)(i << 4 | round) << 56 : columns[i] ^ (i << 4 | round);
        ROLLED
        for (uint i = 0; i < 8; i++) {
            ulong once = 0;
            ROLLED
            for (uint row = 0; row < 8; row++) {
                const uint byte = before[(i + (shifts >> 4 * row)) % 8] >> 8 * row;
                once |= (ulong)aes_substitute(t, byte, 0) << 8 * row;
            }
            const ulong twice = doubled_column(once), fourfold = doubled_column(twice);
            columns[i] = 0;
            ROLLED
            for (uint row = 0; row < 8; row++) {
                const uint factor = factors >> 4 * row;
                columns[i] ^= rotate((factor & 1 ? once : 0) ^ (factor & 2 ? twice : 0) ^
                                         (factor & 4 ? fourfold : 0),
                                     (ulong)(64 - 8 * row));
            }
        }
    }
}

/* Two passes for each block, and a last for the output. */
INLINE void groestl_256(__local const aes_table *t, ulong *words, ulong *digest) {
    ulong chain[8] = {0, 0, 0, 0, 0, 0, 0, 1UL << 48};
    words[STATE_WORDS] = 0x80;
    words[31] = big_endian(4);
    ROLLED
    for (uint pass = 0; pass < 9; pass++) {
        const bool is_q = pass % 2;
        ulong columns[8];
        for (uint i = 0; i < 8; i++)
            columns[i] = (is_q ? 0 : chain[i]) ^ (pass < 8 ? words[pass / 2 * 8 + i] : 0);
        groestl_permute(t, columns, is_q);
        for (uint i = 0; i < 8; i++)
            chain[i] ^= columns[i];
    }
    for (int i = 0; i < 4; i++)
        digest[i] = chain[4 + i];
}

/* The message's blocks come between one of zeros, which makes the initial state, and one for the
 * size. */
INLINE void jh_256(ulong *words, ulong *digest) {
    uint x[32] = {1};
    words[STATE_WORDS] = 0x80;
    ROLLED
    for (int block = -1; block <= 4; block++) {
        uint2 input[8];
        UNROLL
        for (int i = 0; i < 8; i++) {
            const ulong size = block == 4 && i == 7 ? big_endian(STATE_BITS) : 0;
            input[i] = as_uint2(block >= 0 && block < 4 ? words[8 * block + i] : size);
            x[2 * i] ^= input[i].x;
            x[2 * i + 1] ^= input[i].y;
        }
        jh_permute(x);
        UNROLL
        for (int i = 0; i < 8; i++) {
            x[16 + 2 * i] ^= input[i].x;
            x[17 + 2 * i] ^= input[i].y;
        }
    }
    UNROLL
    for (int i = 0; i < 4; i++)
        digest[i] = upsample(x[25 + 2 * i], x[24 + 2 * i]);
}

__constant uchar threefish_turns[8][4] = {{46, 36, 19, 37}, {33, 27, 14, 42}, {17, 49, 36, 39},
                                          {44, 9, 54, 56},  {39, 30, 34, 24}, {13, 50, 10, 17},
                                          {25, 29, 39, 43}, {8, 35, 56, 22}};

/* Threefish-512 of the block, keyed by the chain. `position` counts the bytes up to its end. */
INLINE void skein_compress(ulong *chain, const ulong *block, ulong position, ulong kind) {
    const ulong tweaks[3] = {position, kind, position ^ kind};
    ulong keys[9], v[8];
    keys[8] = 0x1bd11bdaa9fc1a22UL;
    for (int i = 0; i < 8; i++) {
        keys[8] ^= keys[i] = chain[i];
        v[i] = block[i];
    }
    ROLLED
    for (uint round = 0; round <= 72; round++) {
        const uint key = round / 4;
        if (round % 4 == 0) {
            for (uint i = 0; i < 8; i++)
                v[i] += keys[(key + i) % 9];
            v[5] += tweaks[key % 3];
            v[6] += tweaks[(key + 1) % 3];
            v[7] += key;
        }
        if (round == 72)
            break;
        ulong mixed[8];
        for (uint i = 0; i < 8; i += 2) {
            mixed[i] = v[i] + v[i + 1];
            mixed[i + 1] = rotate(v[i + 1], (ulong)threefish_turns[round % 8][i / 2]) ^ mixed[i];
        }
        for (uint i = 0; i < 8; i++)
            v[i] = mixed[0x30567412 >> 4 * i & 7];
    }
    for (int i = 0; i < 8; i++)
        chain[i] = v[i] ^ block[i];
}

/* The message's blocks come between the configuration and the output's. */
INLINE void skein_256(ulong *words, ulong *digest) {
    const ulong first = 1UL << 62, last = 1UL << 63;
    ulong chain[8] = {0};
    ROLLED
    for (int block = -1; block <= 4; block++) {
        const bool configures = block < 0, outputs = block == 4;
        ulong input[8];
        for (int i = 0; i < 8; i++)
            input[i] = configures || outputs ? 0 : words[8 * block + i];
        if (configures) {
            input[0] = 0x133414853; /* "SHA3", and version 1 */
            input[1] = 256;
        }
        const ulong position = configures ? 32 : outputs ? 8 : min(64 * (block + 1), 200);
        const ulong type = configures ? 4 : outputs ? 63 : 48;
        skein_compress(chain, input, position,
                       type << 56 | (block <= 0 || outputs ? first : 0) |
                           (block >= 3 || configures ? last : 0));
    }
    for (int i = 0; i < 4; i++)
        digest[i] = chain[i];
}
