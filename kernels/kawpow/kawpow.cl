/* KawPow's search. The host puts the period's program before this: REGISTERS, the Keccaks' padding,
 * and the steps in PROGRAM and TAKE_ROW.
 *
 * Each work-item does the two Keccaks of its own nonce. In between, 16 work-items are the lanes of
 * a hash, and take their 16 nonces AT_ONCE at a time. A hash has one read of the dataset under way
 * at most, so the hashes that fit the registers bound the speed, and then the bank conflicts of the
 * random reads of local memory. */

enum { LANES = 16, ROUNDS = 64, ROW_SIZE = 256, HEAD_WORDS = 4096 };

#define FNV_BASIS 0x811c9dc5u

typedef struct {
    uint head[HEAD_WORDS];  /* of the dataset */
    uint mixes[8][THREADS]; /* each nonce's seed, until its mix replaces that */
    uint mail[2 * AT_ONCE * THREADS / LANES];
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
    return *(__local const uint *)((__local const char *)head +
                                   pick * (4 * one) % (4 * HEAD_WORDS));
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

INLINE void fill_registers(uint *r, uint first_seed, uint second_seed, uint lane) {
    uint z = fnv1a(FNV_BASIS, first_seed), w = fnv1a(z, second_seed);
    uint shifted = fnv1a(w, lane), congruential = fnv1a(shifted, lane);
    UNROLL
    for (int i = 0; i < REGISTERS; i++) {
        z = 36969 * (z & 0xffff) + (z >> 16);
        w = 18000 * (w & 0xffff) + (w >> 16);
        congruential = 69069 * congruential + 1234567;
        shifted ^= shifted << 17;
        shifted ^= shifted >> 13;
        shifted ^= shifted << 5;
        r[i] = (((z << 16) + w) ^ congruential) + shifted;
    }
}

INLINE void run_round(const dataset_launch *launch, const dataset *rows, uint round, uint lane,
                      uint registers[AT_ONCE][REGISTERS], __local shared_state *shared) {
    uint picks[AT_ONCE];
    UNROLL
    for (int h = 0; h < AT_ONCE; h++)
        picks[h] = registers[h][0];
    share_words(picks, AT_ONCE, round % LANES, LANES, shared->mail, round % 2);
    uint4 found[AT_ONCE];
    UNROLL
    for (int h = 0; h < AT_ONCE; h++)
        found[h] = load_once(row_at(rows, modulo(picks[h], launch->rows), ROW_SIZE) +
                             (lane ^ round % LANES));
    keep_order();
    UNROLL
    for (int h = 0; h < AT_ONCE; h++) {
        uint *r = registers[h];
        PROGRAM
    }
    keep_order();
    UNROLL
    for (int h = 0; h < AT_ONCE; h++) {
        uint *r = registers[h];
        const uint4 row = found[h];
        TAKE_ROW
    }
}

/* Mixes the hashes of AT_ONCE work-items from `owner` on. */
INLINE void mix_hashes(const dataset_launch *launch, const dataset *rows, uint owner,
                       __local shared_state *shared) {
    /* Else the compiler asks for the work-item's id anew in each round, on the way to the read. */
    const uint lane = get_local_id(0) % LANES * launch->one;
    uint registers[AT_ONCE][REGISTERS];
    UNROLL
    for (int h = 0; h < AT_ONCE; h++)
        fill_registers(registers[h], shared->mixes[0][owner + h], shared->mixes[1][owner + h],
                       lane);
    ROLLED
    for (uint round = 0; round < ROUNDS; round++)
        run_round(launch, rows, round, lane, registers, shared);
    UNROLL
    for (int h = 0; h < AT_ONCE; h++) {
        uint folded = FNV_BASIS;
        UNROLL
        for (int i = 0; i < REGISTERS; i++)
            folded = fnv1a(folded, registers[h][i]);
        __local uint *word = &shared->mixes[lane % 8][owner + h];
        if (lane < 8)
            *word = fnv1a(FNV_BASIS, folded);
        wait_for_lanes();
        if (lane >= 8)
            *word = fnv1a(*word, folded);
    }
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
    for (uint turn = 0; turn < LANES; turn += AT_ONCE)
        mix_hashes(&launch, &rows, self - self % LANES + turn, &shared);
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
