/* KawPow's search. The host puts the period's program before this: REGISTERS, the Keccaks' padding,
 * and the steps in PROGRAM and TAKE_ROW.
 *
 * Each work-item does the two Keccaks of its own nonce. In between, a team of work-items holds the
 * 16 lanes of one hash, HELD lanes each, and takes its members' nonces in turn. Member m holds the
 * lanes m, m + TEAM and so on. */

enum { LANES = 16, TEAM = LANES / HELD, ROUNDS = 64, ROW_SIZE = 256, HEAD_WORDS = 4096 };

#define FNV_BASIS 0x811c9dc5u

typedef struct {
    uint head[HEAD_WORDS];  /* of the dataset */
    uint mixes[8][THREADS]; /* each nonce's seed, until its mix replaces that */
    uint mail[2 * THREADS / TEAM];
} shared_state;

INLINE uint fnv1a(uint a, uint b) {
    return (a ^ b) * FNV_PRIME;
}

INLINE uint merge(uint old, uint value, int how, uint rotation) {
    return how == 0   ? old * 33 + value
           : how == 1 ? (old ^ value) * 33
                      : rotate_left(old, how == 2 ? rotation : 32 - rotation) ^ value;
}

INLINE uint operate(int operation, uint a, uint b) {
    /* clang-format off */
    switch (operation) {
    case 0: return a + b;
    case 1: return a * b;
    case 2: return mul_hi(a, b);
    case 3: return min(a, b);
    case 4: return rotate_left(a, b);
    case 5: return rotate_right(a, b);
    case 6: return a & b;
    case 7: return a | b;
    case 8: return a ^ b;
    case 9: return clz(a) + clz(b);
    default: return popcount(a) + popcount(b);
    }
    /* clang-format on */
}

/* A factor that the compiler cannot see scales the index in the multiplier, which has less to do.
 */
INLINE uint head_word(__local const uint *head, uint pick, uint one) {
#if HAS_IDLE_MULTIPLIER
    const uint offset = pick * (4 * one) % (4 * HEAD_WORDS);
    return *(__local const uint *)((__local const char *)head + offset);
#else
    return head[pick % HEAD_WORDS];
#endif
}

/* NVIDIA's assembler moves nothing across this instruction, which does nothing else. Left alone, it
 * saves registers by requesting a row late and using it early. */
INLINE void keep_order(void) {
#if NVIDIA_GENERATION
    __asm__ volatile("pmevent 0;" ::: "memory");
#endif
}

#define MERGE(to, value, how, rotation) r[to] = merge(r[to], value, how, rotation);
#define HEAD(a) head_word(shared->head, r[a], launch->one)
#define MATH(operation, a, b) operate(operation, r[a], r[b])

/* Half of KISS99's state is the same in all lanes. */
INLINE void fill_registers(uint registers[HELD][REGISTERS], uint first_seed, uint second_seed,
                           uint member) {
    uint z = fnv1a(FNV_BASIS, first_seed), w = fnv1a(z, second_seed);
    uint shifted[HELD], congruential[HELD];
    UNROLL
    for (int k = 0; k < HELD; k++) {
        shifted[k] = fnv1a(w, member + TEAM * k);
        congruential[k] = fnv1a(shifted[k], member + TEAM * k);
    }
    UNROLL
    for (int i = 0; i < REGISTERS; i++) {
        z = 36969 * (z & 0xffff) + (z >> 16);
        w = 18000 * (w & 0xffff) + (w >> 16);
        UNROLL
        for (int k = 0; k < HELD; k++) {
            congruential[k] = 69069 * congruential[k] + 1234567;
            shifted[k] ^= shifted[k] << 17;
            shifted[k] ^= shifted[k] >> 13;
            shifted[k] ^= shifted[k] << 5;
            registers[k][i] = (((z << 16) + w) ^ congruential[k]) + shifted[k];
        }
    }
}

/* `phase` is round / TEAM % HELD, as a constant: it says which of a member's lanes names the row,
 * and which takes which part of it. */
INLINE void run_round(const dataset_launch *launch, const dataset *rows, uint round, int phase,
                      uint member, uint registers[HELD][REGISTERS], __local shared_state *shared) {
    uint pick = registers[phase][0];
    share_words(&pick, 1, round, TEAM, shared->mail, round % 2);
    const dataset_part first =
        vector_at(rows, modulo(pick, launch->rows), ROW_SIZE, (member ^ round) % TEAM);
    uint4 found[HELD];
    UNROLL
    for (int k = 0; k < HELD; k++)
        found[k] = first[TEAM * k];
    keep_order();
    UNROLL
    for (int k = 0; k < HELD; k++) {
        uint *r = registers[k];
        PROGRAM
    }
    keep_order();
    UNROLL
    for (int k = 0; k < HELD; k++) {
        uint *r = registers[k];
        const uint4 row = found[k ^ phase];
        TAKE_ROW
    }
}

INLINE void fold_registers(uint registers[HELD][REGISTERS], uint member, uint owner,
                           __local shared_state *shared) {
    uint folded[HELD];
    UNROLL
    for (int k = 0; k < HELD; k++) {
        folded[k] = FNV_BASIS;
        UNROLL
        for (int i = 0; i < REGISTERS; i++)
            folded[k] = fnv1a(folded[k], registers[k][i]);
    }
#if HELD == 1
    __local uint *word = &shared->mixes[member % 8][owner];
    if (member < 8)
        *word = fnv1a(FNV_BASIS, folded[0]);
    wait_for_lanes();
    if (member >= 8)
        *word = fnv1a(*word, folded[0]);
#else
    UNROLL
    for (int k = 0; k < HELD / 2; k++)
        shared->mixes[member + TEAM * k][owner] =
            fnv1a(fnv1a(FNV_BASIS, folded[k]), folded[k + HELD / 2]);
#endif
}

/* Mixes the hash of the work-item `owner`. */
INLINE void mix_hash(const dataset_launch *launch, const dataset *rows, uint owner,
                     __local shared_state *shared) {
    /* Else the compiler asks for the work-item's id anew in each round, on the way to the read. */
    const uint member = get_local_id(0) % TEAM * launch->one;
    uint registers[HELD][REGISTERS];
    fill_registers(registers, shared->mixes[0][owner], shared->mixes[1][owner], member);
    ROLLED
    for (uint round = 0; round < ROUNDS;) {
        UNROLL
        for (int phase = 0; phase < HELD; phase++) {
            ROLLED
            do
                run_round(launch, rows, round++, phase, member, registers, shared);
            while (HELD > 1 && round % TEAM != 0);
        }
    }
    fold_registers(registers, member, owner, shared);
}

INLINE void first_keccak(const dataset_launch *launch, ulong nonce, uint *state) {
    const uint padding[15] = {FIRST_PADDING};
    UNROLL
    for (int i = 0; i < 8; i++)
        state[i] = launch->header[i];
    state[8] = (uint)nonce;
    state[9] = (uint)(nonce >> 32);
    UNROLL
    for (int i = 0; i < 15; i++)
        state[10 + i] = padding[i];
    keccak_permute800(state);
}

DATASET_KERNEL search(SEARCH_PARAMETERS) {
    __local shared_state shared;
    const dataset rows = DATASET;
    const uint self = get_local_id(0);
    for (uint i = self; i < HEAD_WORDS / 4; i += THREADS)
        vstore4(part0[i], i, shared.head);
    uint state[25];
    first_keccak(&launch, launch.first + get_global_id(0), state);
    shared.mixes[0][self] = state[0];
    shared.mixes[1][self] = state[1];
    barrier(CLK_LOCAL_MEM_FENCE);

    ROLLED
    for (uint turn = 0; turn < TEAM; turn++)
        mix_hash(&launch, &rows, self - self % TEAM + turn, &shared);
    wait_for_lanes();

    const uint padding[9] = {LAST_PADDING};
    uint mix[8];
    UNROLL
    for (int i = 0; i < 8; i++)
        state[8 + i] = mix[i] = shared.mixes[i][self];
    UNROLL
    for (int i = 0; i < 9; i++)
        state[16 + i] = padding[i];
    keccak_permute800(state);
    report(&launch, results, launch.first + get_global_id(0),
           upsample(swap_bytes(state[0]), swap_bytes(state[1])), vload8(0, mix));
}
