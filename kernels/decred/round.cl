/* The round that BLAKE3 and BLAKE-256 share. Its eight rotations and exclusive ors to a G bound the
 * speed, once the additions have gone to the multiplier. */

typedef uint tables;

INLINE void tables_fill(__local tables *unused) {
}

INLINE uint add(uint a, uint b, uint one) {
#if HAS_IDLE_MULTIPLIER
    __asm__("mad.lo.u32 %0, %0, %1, %2;" : "+r"(a) : "r"(one), "r"(b));
    return a;
#else
    return a + b;
#endif
}

INLINE uint turn_right(uint word, uint bits) {
    return rotate(word, 32 - bits);
}

/* Half of a G, which takes the round's input of that number. `turns` has a bit for each G whose
 * rotation by 16 goes to the multiplier too. About six balance the two pipes; which are best
 * depends on how the compiler then orders the instructions, and is found by measurement.
 *
 * An instruction has one operand that is not a register, and reading registers is a limit of its
 * own. So `one` never meets a value that all work-items share, or it would need a register: the
 * input is added plainly, and so is all of the first round. */
INLINE void blake_mix(uint *v, int round, int number, uint input, uint turns, uint hidden_one) {
    const uint one = round == 0 ? 1 : hidden_one;
    const int g = number / 2, late = number % 2, slant = g / 4;
    uint *a = v + g % 4;
    uint *b = v + 4 + (g + slant) % 4;
    uint *c = v + 8 + (g + 2 * slant) % 4;
    uint *d = v + 12 + (g + 3 * slant) % 4;
    *a = add(*b, *a + input, one);
    *d ^= *a;
    bool multiplied = HAS_IDLE_MULTIPLIER && !late && (turns >> g & 1);
    *d = multiplied ? join_halves(*d, *d) : turn_right(*d, late ? 8 : 16);
    *c = add(*d, *c, one);
    *b = turn_right(*b ^ *c, late ? 7 : 12);
}

/* Whether the host has done that half of a G, since the nonce has not reached it. */
INLINE bool is_prepared(int round, int number) {
    return round == 0 && number < 8 && number != NONCE_WORD;
}
