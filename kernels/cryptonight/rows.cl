/* Filling the pads, and folding them again. Eight work-items share a hash, each with one cell of
 * every row, so that a row is one whole line of memory. AES's look-ups bound the speed. */

#define ROW_ROUNDS 10

INLINE uint4 keccak_cell(__global const hash_state *state, uint number) {
    return as_uint4((ulong2)(state->keccak[2 * number], state->keccak[2 * number + 1]));
}

/* The first round keys of AES-256, whose key is two cells of the Keccak state. */
INLINE void expand_key(__local const aes_table *t, __global const hash_state *state, uint first,
                       uint4 *keys) {
    keys[0] = keccak_cell(state, first);
    keys[1] = keccak_cell(state, first + 1);
    UNROLL
    for (int i = 2; i < ROW_ROUNDS; i++) {
        uint word = 0;
        UNROLL
        for (int byte = 0; byte < 4; byte++)
            word |= aes_substitute(t, keys[i - 1].w, byte) << 8 * byte;
        uint4 key = keys[i - 2];
        key.x ^= i % 2 ? word : rotate(word, 24u) ^ 1u << (i / 2 - 1);
        key.y ^= key.x;
        key.z ^= key.y;
        key.w ^= key.z;
        keys[i] = key;
    }
}

INLINE uint4 encrypt(__local const aes_table *t, const uint4 *keys, uint4 cell) {
    UNROLL
    for (int i = 0; i < ROW_ROUNDS; i++)
        cell = aes_round(t, cell) ^ keys[i];
    return cell;
}

INLINE void pass_over_rows(__local const aes_table *t, const pad_step *step,
                           __global hash_state *state, pad own, bool folding) {
    const uint column = get_global_id(0) % ROW_CELLS;
    uint4 keys[ROW_ROUNDS];
    expand_key(t, state, folding ? 2 : 0, keys);
    uint4 cell = step->first == 0 ? keccak_cell(state, 4 + column) : state->row[column];
    uint offset = (step->first * ROW_CELLS + column) * 16;
    /* The next row arrives during this one's rounds. After the last, that is the first again. */
    uint4 next = folding ? as_uint4(*cell_at(own, offset)) : 0;
    ROLLED
    for (uint i = 0; i < step->count; i++, offset += 16 * ROW_CELLS) {
        cell ^= next;
        if (folding)
            next = as_uint4(*cell_at(own, offset + 16 * ROW_CELLS));
        cell = encrypt(t, keys, cell);
        if (!folding)
            *cell_at(own, offset) = as_ulong2(cell);
    }
    state->row[column] = cell;
}

#define ROW_KERNEL(name, folding)                                                                  \
    KERNEL(name, ROW_THREADS) {                                                                    \
        const address buffers[] = BUFFERS;                                                         \
        __local aes_table t;                                                                       \
        aes_fill(&t, ROW_THREADS);                                                                 \
        const uint hash = get_global_id(0) / ROW_CELLS;                                            \
        if (hash < step.hashes)                                                                    \
            pass_over_rows(&t, &step, &states[hash], pad_in(buffers, &step, hash), folding);       \
    }

ROW_KERNEL(fill, false)
ROW_KERNEL(fold, true)
