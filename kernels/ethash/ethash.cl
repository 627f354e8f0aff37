/* Ethash's search. Each work-item does the two Keccaks of its own nonce. In between, 8 lanes share
 * a hash and hold 16 bytes of it each, and take their 8 nonces AT_ONCE at a time. Random reads of
 * 128 bytes bound the speed. */

enum { LANES = 8, PAGE_SIZE = 128, READS = 64 };

typedef struct {
    uint4 starts[4][THREADS]; /* each nonce's first Keccak */
    uint mixes[8][THREADS];
    uint mail[2 * AT_ONCE * THREADS / LANES];
} shared_state;

INLINE void begin_hash(const dataset_launch *launch, ulong nonce, __local shared_state *shared) {
    uint2 state[25] = {0};
    UNROLL
    for (int i = 0; i < 4; i++)
        state[i] = (uint2)(launch->header[2 * i], launch->header[2 * i + 1]);
    state[4] = as_uint2(nonce);
    state[5].x = 1; /* the padding */
    state[8].y = 0x80000000;
    keccak_permute(state);
    UNROLL
    for (int i = 0; i < 4; i++)
        shared->starts[i][get_local_id(0)] = (uint4)(state[2 * i], state[2 * i + 1]);
}

/* Mixes the hashes of AT_ONCE work-items from `owner` on. */
INLINE void mix_hashes(const dataset *pages, divisor page_count, uint owner,
                       __local shared_state *shared) {
    const uint lane = get_local_id(0) % LANES;
    uint4 x[AT_ONCE];
    uint first_words[AT_ONCE];
    UNROLL
    for (int h = 0; h < AT_ONCE; h++) {
        x[h] = shared->starts[lane % 4][owner + h];
        first_words[h] = shared->starts[0][owner + h].x;
    }
    ROLLED
    for (uint read = 0; read < READS; read += 4) {
        UNROLL
        for (int word = 0; word < 4; word++) {
            uint picks[AT_ONCE];
            UNROLL
            for (int h = 0; h < AT_ONCE; h++)
                picks[h] = (first_words[h] ^ (read + word)) * FNV_PRIME ^ word_of(x[h], word);
            share_words(picks, AT_ONCE, read / 4 % LANES, LANES, shared->mail, word % 2);
            uint4 found[AT_ONCE];
            UNROLL
            for (int h = 0; h < AT_ONCE; h++)
                found[h] = row_at(pages, modulo(picks[h], page_count), PAGE_SIZE)[lane];
            UNROLL
            for (int h = 0; h < AT_ONCE; h++)
                x[h] = x[h] * FNV_PRIME ^ found[h];
        }
    }
    UNROLL
    for (int h = 0; h < AT_ONCE; h++)
        shared->mixes[lane][owner + h] =
            ((x[h].x * FNV_PRIME ^ x[h].y) * FNV_PRIME ^ x[h].z) * FNV_PRIME ^ x[h].w;
}

INLINE ulong end_hash(__local const shared_state *shared) {
    const uint self = get_local_id(0);
    uint2 state[25] = {0};
    UNROLL
    for (int i = 0; i < 4; i++) {
        state[2 * i] = shared->starts[i][self].lo;
        state[2 * i + 1] = shared->starts[i][self].hi;
        state[8 + i] = (uint2)(shared->mixes[2 * i][self], shared->mixes[2 * i + 1][self]);
    }
    state[12].x = 1; /* the padding */
    state[16].y = 0x80000000;
    keccak_permute(state);
    return upsample(swap_bytes(state[0].x), swap_bytes(state[0].y));
}

DATASET_KERNEL search(SEARCH_PARAMETERS) {
    __local shared_state shared;
    const dataset pages = DATASET;
    const uint self = get_local_id(0);
    const ulong nonce = launch.first + get_global_id(0);
    begin_hash(&launch, nonce, &shared);
    barrier(CLK_LOCAL_MEM_FENCE);
    ROLLED
    for (uint turn = 0; turn < LANES; turn += AT_ONCE)
        mix_hashes(&pages, launch.rows, self - self % LANES + turn, &shared);
    barrier(CLK_LOCAL_MEM_FENCE);
    const ulong score = end_hash(&shared);
    uint mix[8];
    UNROLL
    for (int i = 0; i < 8; i++)
        mix[i] = shared.mixes[i][self];
    report(&launch, results, nonce, score, vload8(0, mix));
}
