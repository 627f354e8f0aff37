/* SipHash-2-4 as Cuckoo and Octopus use it: the state starts as the bare keys, and no length word
 * is absorbed. */
#pragma once

#include "pow/words.h"

typedef struct {
    uint64_t a, b, c, d;
} sip_state;

static inline void sip_rounds(sip_state *s, int count) {
    for (int i = 0; i < count; i++) {
        s->a += s->b;
        s->b = rotate_left64(s->b, 13) ^ s->a;
        s->c += s->d;
        s->d = rotate_left64(s->d, 16) ^ s->c;
        s->a = rotate_left64(s->a, 32) + s->d;
        s->d = rotate_left64(s->d, 21) ^ s->a;
        s->c += s->b;
        s->b = rotate_left64(s->b, 17) ^ s->c;
        s->c = rotate_left64(s->c, 32);
    }
}

static inline uint64_t sip_output(const sip_state *s) {
    return s->a ^ s->b ^ s->c ^ s->d;
}

static inline uint64_t sip_step(sip_state *s, uint64_t word) {
    s->d ^= word;
    sip_rounds(s, 2);
    s->a ^= word;
    s->c ^= 0xff;
    sip_rounds(s, 4);
    return sip_output(s);
}
