/* BLAKE-256 of a Decred header: one compression of its last 52 bytes. The job is the state as far
 * as the host could take it, the rounds' inputs of inputs.h, and the midstate's last word. */

#define BLAKE256_TURNS 0x7e

INLINE uint score_top(const scan_launch *launch, __local const tables *unused, uint nonce) {
    uint v[16];
    UNROLL
    for (int i = 0; i < 16; i++)
        v[i] = launch->job[i];
    const uint nonce_word = swap_bytes(nonce);
    UNROLL
    for (int round = 0; round < 14; round++) {
        const int row = round % DIFFERENT_ROUNDS;
        int next = 16 + row * JOB_INPUTS;
        UNROLL
        for (int i = 0; i < 16; i++) {
            const int word = word_for(row, i);
            const uint input = is_in_job(word)
                                   ? launch->job[next++]
                                   : fixed_input(row, i) ^ (word == NONCE_WORD ? nonce_word : 0);
            if (!is_prepared(round, i))
                blake_mix(v, round, i, input, BLAKE256_TURNS, launch->one);
        }
    }
    return swap_bytes(launch->job[16 + DIFFERENT_ROUNDS * JOB_INPUTS] ^ v[7] ^ v[15]);
}
