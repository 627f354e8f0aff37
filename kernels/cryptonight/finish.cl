/* The last step of a CryptoNight hash. */

INLINE void finalise(__local const aes_table *t, __global const hash_state *state, ulong *digest) {
    uint2 lanes[25];
    UNROLL
    for (int i = 0; i < 25; i++)
        lanes[i] = as_uint2(state->keccak[i]);
    UNROLL
    for (int i = 0; i < ROW_CELLS; i++) {
        lanes[8 + 2 * i] = state->row[i].lo;
        lanes[9 + 2 * i] = state->row[i].hi;
    }
    keccak_permute(lanes);
    ulong words[32] = {0};
    UNROLL
    for (int i = 0; i < 25; i++)
        words[i] = as_ulong(lanes[i]);

    const uint choice = lanes[0].x % 4;
    if (choice == 0)
        blake_256(words, digest);
    else if (choice == 1)
        groestl_256(t, words, digest);
    else if (choice == 2)
        jh_256(words, digest);
    else
        skein_256(words, digest);
}

KERNEL(finish, HASH_THREADS) {
    __local aes_table t;
    aes_fill(&t, HASH_THREADS);
    const uint hash = get_global_id(0);
    if (hash == 0)
        *report = (batch_report){step.hashes, 0, 0, 0};
    if (hash >= step.hashes)
        return;
    ulong digest[4];
    finalise(&t, &states[hash], digest);
    __global batch_hash *result = &hashes_of(report)[hash];
    result->number = hash;
    for (int i = 0; i < 8; i++)
        result->digest[i] = digest[i / 2] >> i % 2 * 32;
}
