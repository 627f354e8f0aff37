#include "pow/hashes/blake_round.h"

#include "pow/words.h"

const uint32_t blake_iv[8] = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                              0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};

static inline void mix(uint32_t *v, int a, int b, int c, int d, const uint32_t input[2]) {
    v[a] += v[b] + input[0];
    v[d] = rotate_right32(v[d] ^ v[a], 16);
    v[c] += v[d];
    v[b] = rotate_right32(v[b] ^ v[c], 12);
    v[a] += v[b] + input[1];
    v[d] = rotate_right32(v[d] ^ v[a], 8);
    v[c] += v[d];
    v[b] = rotate_right32(v[b] ^ v[c], 7);
}

void blake_round(uint32_t state[16], const uint32_t inputs[16]) {
    for (int i = 0; i < 4; i++, inputs += 2)
        mix(state, i, 4 + i, 8 + i, 12 + i, inputs);
    for (int i = 0; i < 4; i++, inputs += 2)
        mix(state, i, 4 + (i + 1) % 4, 8 + (i + 2) % 4, 12 + (i + 3) % 4, inputs);
}
