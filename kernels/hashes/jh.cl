/* JH's permutation E8, bit-sliced. The state is eight words of 128 bits, each held as four
 * little-endian words: x[4 * word + part]. Every line of the S-box is one three-input operation. */

/* For each round, the bits that choose the S-box of the even words, then of the odd ones. */
__constant uint jh_constants[42][8] = {
    {0xa2ded572, 0x67f815df, 0x0a15847b, 0x571523b7, 0x90d6ab81, 0xf6875a4d, 0xc54f9f4e,
     0x402bd1c3},
    {0xe03a98ea, 0x9cfa455c, 0x99d2c503, 0x9a99b266, 0xb4960266, 0x8a53bbf2, 0x1a1456b5,
     0x31a2db88},
    {0x5c5aa303, 0xdb0e199a, 0x0ab23f40, 0x1044c187, 0x8019051c, 0x1d959e84, 0xadeb336f,
     0xdccde75e},
    {0x9213ba10, 0x416bbf02, 0x156578dc, 0xd027bbf7, 0x39812c0a, 0x5078aa37, 0xd2bf1a3f,
     0xd3910041},
    {0x0d5a2d42, 0x907eccf6, 0x9c9f62dd, 0xce97c092, 0x0ba75c18, 0xac442bc7, 0xd665dfd1,
     0x23fcc663},
    {0x036c6e97, 0x1ab8e09e, 0x7e450521, 0xa8ec6c44, 0xbb03f1ee, 0xfa618e5d, 0xb29796fd,
     0x97818394},
    {0x37858e4a, 0x2f3003db, 0x2d8d672a, 0x956a9ffb, 0x8173fe8a, 0x6c69b8f8, 0x4672c78a,
     0x14427fc0},
    {0x8f15f4c5, 0xc45ec7bd, 0xa76f4475, 0x80bb118f, 0xb775de52, 0xbc88e4ae, 0x1e00b882,
     0xf4a3a698},
    {0x338ff48e, 0x1563a3a9, 0x24565faa, 0x89f9b7d5, 0x20edf1b6, 0xfde05a7c, 0x5ae9ca36,
     0x362c4206},
    {0x433529ce, 0x3d98fe4e, 0x74f93a53, 0xa74b9a73, 0x591ff5d0, 0x86814e6f, 0x81ad9d0e,
     0x9f5ad8af},
    {0x670605a7, 0x6a6234ee, 0xbe280b8b, 0x2717b96e, 0x26077447, 0x3f1080c6, 0x6f7ea0e0,
     0x7b487ec6},
    {0xa50a550d, 0xc0a4f84a, 0x9fe7e391, 0x9ef18e97, 0x81727686, 0xd48d6050, 0x415a9e7e,
     0x62b0e5f3},
    {0xec1f9ffc, 0x7a205440, 0x001ae4e3, 0x84c9f4ce, 0xf594d74f, 0xd895fa9d, 0x117e2e55,
     0xa554c324},
    {0x2872df5b, 0x286efebd, 0xe27ff578, 0xb2c4a50f, 0xef7c8905, 0x2ed349ee, 0x85937e44,
     0x7f5928eb},
    {0x37695f70, 0x4a3124b3, 0xf128865e, 0x65e4d61d, 0x04771bc7, 0xe720b951, 0xe843fe74,
     0x8a87d423},
    {0xa3e8297d, 0xf2947692, 0x097acbdd, 0xc1d9309b, 0xfb301b1d, 0xe01bdc5b, 0x4f4924da,
     0xbf829cf2},
    {0x31bae7a4, 0xffbf70b4, 0x0544320d, 0x48bcf8de, 0x32fcae3b, 0x39d3bb53, 0xc1c39f45,
     0xa08b29e0},
    {0xfd05c9e5, 0x0f09aef7, 0x12347094, 0x34f19042, 0x01b771a2, 0x95ed44e3, 0x368e3be9,
     0x4a982f4f},
    {0x631d4088, 0x15f66ca0, 0x4b44c147, 0xffaf5287, 0xf14abb7e, 0x30c60ae2, 0xc5b67046,
     0xe68c6ecc},
    {0x56a4d5a4, 0x00ca4fbd, 0x4b849dda, 0xae183ec8, 0x45ce5773, 0xadd16430, 0x68cea6e8,
     0x67255c14},
    {0xf28cdaa3, 0x16e10ecb, 0x5806e933, 0x9a99949a, 0x20b2601f, 0x7b846fc2, 0x7facced1,
     0x1885d1a0},
    {0xa15b5932, 0xd319dd8d, 0xc01c9a50, 0x46b4a5aa, 0x67633d9f, 0xba6b04e4, 0xab19caf6,
     0x7eee560b},
    {0xea79b11f, 0x742128a9, 0x35f7bde9, 0xee51363b, 0x5aac571d, 0x76d35075, 0xfec2463a,
     0x01707da3},
    {0xafc135f7, 0x42d8a498, 0x20eced78, 0x79676b9e, 0x15638341, 0xa8db3aea, 0x4d3bc3fa,
     0x832c8332},
    {0x1f3b40a7, 0xf347271c, 0x34f04059, 0x9a762db7, 0x6c4e3ee7, 0xfd4f21d2, 0x398dfdb8,
     0xef5957dc},
    {0x490c9b8d, 0xdaeb492b, 0x49d7a25b, 0x0d70f368, 0xd0ae3b7d, 0x84558d7a, 0xf0e9a5f5,
     0x658ef8e4},
    {0xf4a2b8a0, 0x533b1036, 0x9e07a80c, 0x5aec3e75, 0x92946891, 0x4f88e856, 0x555cb05b,
     0x4cbcbaf8},
    {0x993bbbe3, 0x7b9487f3, 0xd6f4da75, 0x5d1c6b72, 0x28acae64, 0x6db334dc, 0x50a5346c,
     0x71db28b8},
    {0xf2e261f8, 0x2a518d10, 0x3364dbe3, 0xfc75dd59, 0xf1bcac1c, 0xa23fce43, 0x3cd1bb67,
     0xb043e802},
    {0xca5b0a33, 0x75a12988, 0x4d19347f, 0x5c5316b4, 0xc3943b92, 0x1e4d790e, 0xd7757479,
     0x3fafeeb6},
    {0xf7d4a8ea, 0x21391abe, 0x097ef45c, 0x5127234c, 0x5324a326, 0xd23c32ba, 0x4a17a344,
     0xadd5a66d},
    {0xa63e1db5, 0x08c9f2af, 0x983d5983, 0x563c6b91, 0xa17cf84c, 0x4d608672, 0xcc3ee246,
     0xf6c76e08},
    {0xb333982f, 0x5e76bcb1, 0xa566d62b, 0x2ae6c4ef, 0xe8b6f406, 0x36d4c1be, 0x1582ee74,
     0x6321efbc},
    {0x0d4ec1fd, 0x69c953f4, 0xc45a7da7, 0x26585806, 0x1614c17e, 0x16fae006, 0x3daf907e,
     0x3f9d6328},
    {0xe3f2c9d2, 0x0cd29b00, 0x30ceaa5f, 0x300cd4b7, 0x16512a74, 0x9832e0f2, 0xd830eb0d,
     0x9af8cee3},
    {0x7b9ec54b, 0x9279f1b5, 0x6ee651ff, 0xd3688604, 0x574d239b, 0x316796e6, 0xf3a6e6cc,
     0x05750a17},
    {0xd98176b1, 0xce6c3213, 0x8452173c, 0x62a205f8, 0xb3cb2bf4, 0x47154778, 0x825446ff,
     0x486a9323},
    {0x0758df38, 0x65655e4e, 0x897cfcf2, 0x8e5086fc, 0x442e7031, 0x86ca0bd0, 0xa20940f0,
     0x4e477830},
    {0x39eea065, 0x8338f7d1, 0x37e95ef7, 0xbd3a2ce4, 0x26b29721, 0x6ff81301, 0xd1ed44a3,
     0xe7de9fef},
    {0x15dfa08b, 0xd9922576, 0xf6f7853c, 0xbe42dc12, 0x7ceca7d8, 0x7eb027ab, 0xda7d8d53,
     0xdea83eaa},
    {0x93ce25aa, 0xd86902bd, 0xfd43f65a, 0xf908731a, 0xdaef5fc0, 0xa5194a17, 0x33664d97,
     0x6a21fd4c},
    {0x3198b435, 0x701541db, 0xbb0f1eea, 0x9b54cded, 0xa163d09a, 0x72409751, 0xbf9d75f6,
     0xe26f4791},
};

INLINE void jh_substitute(uint *x, uint k) {
    uint a = x[0], b = x[8], c = x[16], d = ~x[24];
    a ^= ~c & k;
    uint t = k ^ (a & b);
    a ^= c & d;
    d ^= ~b & c;
    b ^= a & c;
    c ^= a & ~d;
    a ^= b | d;
    x[24] = d ^ (b & c);
    x[8] = b ^ (t & a);
    x[16] = c ^ t;
    x[0] = a;
}

INLINE void jh_mix(uint *x) {
    x[4] ^= x[8];
    x[12] ^= x[16];
    x[20] ^= x[24] ^ x[0];
    x[28] ^= x[0];
    x[0] ^= x[12];
    x[8] ^= x[20];
    x[16] ^= x[28] ^ x[4];
    x[24] ^= x[4];
}

/* Swaps the groups of bits in `low_bits` with those `width` above them. */
INLINE uint swap_groups(uint word, uint width, uint low_bits) {
#if NVIDIA_GENERATION >= 5
    if (width == 8)
        __asm__("prmt.b32 %0, %0, 0, 0x2301;" : "+r"(word));
    else
        __asm__("lop3.b32 %0, %1, %2, %3, 0xd8;"
                : "=r"(word)
                : "r"(word << width), "r"(word >> width), "r"(low_bits));
    return word;
#else
    return bitselect(word << width, word >> width, low_bits);
#endif
}

/* Swaps neighbouring groups of 2^level bits. */
INLINE void jh_swap(uint *word, int level) {
    const uint4 before = (uint4)(word[0], word[1], word[2], word[3]);
    const uint low_bits = level == 0   ? 0x55555555
                          : level == 1 ? 0x33333333
                          : level == 2 ? 0x0f0f0f0f
                                       : 0x00ff00ff;
    uint4 after = level == 5 ? before.yxwz : level == 6 ? before.zwxy : before;
    word[0] = after.x, word[1] = after.y, word[2] = after.z, word[3] = after.w;
    UNROLL
    for (int i = 0; i < 4; i++) {
        if (level == 4)
            word[i] = join_halves(word[i], word[i]);
        else if (level < 4)
            word[i] = swap_groups(word[i], 1 << level, low_bits);
    }
}

INLINE void jh_permute(uint *x) {
    ROLLED
    for (int first = 0; first < 42; first += 7) {
        UNROLL
        for (int level = 0; level < 7; level++) {
            UNROLL
            for (int part = 0; part < 4; part++) {
                jh_substitute(x + part, jh_constants[first + level][part]);
                jh_substitute(x + 4 + part, jh_constants[first + level][4 + part]);
                jh_mix(x + part);
            }
            UNROLL
            for (int odd = 1; odd < 8; odd += 2)
                jh_swap(x + 4 * odd, level);
        }
    }
}
