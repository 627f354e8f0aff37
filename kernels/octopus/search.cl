/* Octopus's search. Each work-item does the SipHash and the two Keccaks of its own nonce, and the
 * whole work-group evaluates the polynomials. For the reads, 8 lanes share a hash and take their 8
 * nonces AT_ONCE at a time. A lane holds 16 bytes of each half of the page, which are the very
 * words that fold into one word of the mix. */

enum { HASH_LANES = 8, AT_ONCE = 4, PAGE_SIZE = 256, READS = 32 };

typedef struct {
    nonce_group groups[GROUPS];
    union {
        route_scratch route;
        struct {
            uint4 starts[4][THREADS + 1]; /* each nonce's first Keccak */
            uint mail[2 * AT_ONCE * THREADS / HASH_LANES];
        } reads;
    } scratch;
} shared_state;

_Static_assert(THREADS == 128, "both routes lay out their work for 128 work-items");
_Static_assert(sizeof(shared_state) <= LOCAL_MEMORY_SIZE, "raise LOCAL_MEMORY_SIZE");
_Static_assert(sizeof(header_tables) <= JOB_TABLE_SIZE, "raise JOB_TABLE_SIZE");

/* A nonce's numbers are GROUP_NONCES words apart: first its coefficients, then its values, and at
 * last its mix. */
INLINE __local uint *column_of(__local shared_state *shared, uint owner) {
    return shared->groups[owner / GROUP_NONCES].words + owner % GROUP_NONCES;
}

INLINE ulong4 keys_of(const dataset_launch *launch) {
    const uint *h = launch->header;
    return (ulong4)(upsample(h[1], h[0]), upsample(h[3], h[2]), upsample(h[5], h[4]),
                    upsample(h[7], h[6]));
}

INLINE void make_coefficients(ulong4 keys, ulong nonce, __local uint *column) {
    sip_state s = sip_start(keys);
    sip_step(&s, nonce);
    _Pragma("unroll 4") for (uint j = 0; j < TERMS; j += GROUP_NONCES) {
        sip_round(&s);
        column[j] = (uint)(s.a ^ s.b ^ s.c ^ s.d) % Q;
    }
}

INLINE void begin_hash(ulong4 keys, __local shared_state *shared) {
    __local const uint *column = column_of(shared, get_local_id(0));
    ulong folded = 0;
    UNROLL
    for (uint i = 0; i < READS; i++)
        folded = folded * FNV_PRIME ^ column[GROUP_NONCES * i];
    uint2 state[25] = {as_uint2(keys.s0), as_uint2(keys.s1), as_uint2(keys.s2), as_uint2(keys.s3),
                       as_uint2(folded)};
    state[5].x = 1; /* the padding */
    state[8].y = 0x80000000;
    keccak_permute(state);
    UNROLL
    for (int i = 0; i < 4; i++)
        shared->scratch.reads.starts[i][get_local_id(0)] = (uint4)(state[2 * i], state[2 * i + 1]);
}

INLINE uint fold(uint4 x) {
    return ((x.s0 * FNV_PRIME ^ x.s1) * FNV_PRIME ^ x.s2) * FNV_PRIME ^ x.s3;
}

/* Nothing waits for a page's second half, so NVIDIA's compiler reads it late, when the memory has
 * closed its row. The hint fetches the whole page with the first half. */
INLINE uint4 load_from_page(dataset_part from) {
#if NVIDIA_GENERATION >= 8
    uint x, y, z, w;
    __asm__ volatile("ld.global.nc.L1::no_allocate.L2::256B.v4.u32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(x), "=r"(y), "=r"(z), "=r"(w)
                     : "l"(from));
    return (uint4)(x, y, z, w);
#else
    return *from;
#endif
}

/* Mixes the hashes of AT_ONCE work-items from `owner` on. */
INLINE void mix_hashes(const dataset *pages, divisor page_count, uint owner,
                       __local shared_state *shared) {
    const uint lane = get_local_id(0) % HASH_LANES;
    __local uint *columns = column_of(shared, owner);
    uint4 low[AT_ONCE], high[AT_ONCE];
    uint first_words[AT_ONCE];
    UNROLL
    for (int h = 0; h < AT_ONCE; h++) {
        low[h] = high[h] = shared->scratch.reads.starts[lane % 4][owner + h];
        first_words[h] = shared->scratch.reads.starts[0][owner + h].s0;
    }
    ROLLED
    for (uint first = 0; first < READS; first += 4) {
        UNROLL
        for (uint word = 0; word < 4; word++) {
            const uint i = first + word;
            uint picks[AT_ONCE];
            UNROLL
            for (int h = 0; h < AT_ONCE; h++)
                picks[h] = (first_words[h] ^ i ^ columns[GROUP_NONCES * i + h]) * FNV_PRIME ^
                           word_of(low[h], word);
            share_words(picks, AT_ONCE, first / 4, HASH_LANES, shared->scratch.reads.mail,
                        word % 2);
            uint4 found[AT_ONCE][2];
            UNROLL
            for (int h = 0; h < AT_ONCE; h++) {
                dataset_part page = row_at(pages, modulo(picks[h], page_count), PAGE_SIZE) + lane;
                found[h][0] = load_from_page(page);
                found[h][1] = load_from_page(page + HASH_LANES);
            }
            UNROLL
            for (int h = 0; h < AT_ONCE; h++) {
                low[h] = low[h] * FNV_PRIME ^ found[h][0];
                high[h] = high[h] * FNV_PRIME ^ found[h][1];
            }
        }
    }
    UNROLL
    for (int h = 0; h < AT_ONCE; h++)
        columns[GROUP_NONCES * lane + h] = fold(low[h]) * FNV_PRIME ^ fold(high[h]);
}

/* The top 64 bits of the score. */
INLINE ulong end_hash(__local shared_state *shared) {
    __local const uint *mix = column_of(shared, get_local_id(0));
    uint2 state[25] = {0};
    UNROLL
    for (int i = 0; i < 4; i++) {
        const uint4 start = shared->scratch.reads.starts[i][get_local_id(0)];
        state[2 * i] = start.lo;
        state[2 * i + 1] = start.hi;
        state[8 + i] = (uint2)(mix[GROUP_NONCES * 2 * i], mix[GROUP_NONCES * (2 * i + 1)]);
    }
    state[12].x = 1; /* the padding */
    state[16].y = 0x80000000;
    keccak_permute(state);
    return upsample(swap_bytes(state[0].x), swap_bytes(state[0].y));
}

DATASET_KERNEL prepare_job(SEARCH_PARAMETERS) {
    __local route_scratch scratch;
    tables_fill((__global header_tables *)job_table, curve_of(keys_of(&launch)), &scratch);
}

DATASET_KERNEL search(SEARCH_PARAMETERS) {
    __local shared_state shared;
    const dataset pages = DATASET;
    const uint self = get_local_id(0);
    const ulong nonce = launch.first - launch.first % GROUP_NONCES + get_global_id(0);
    make_coefficients(keys_of(&launch), nonce, column_of(&shared, self));
    local_barrier();
    evaluate((__global const header_tables *)job_table, shared.groups, &shared.scratch.route);
    local_barrier();
    begin_hash(keys_of(&launch), &shared);
    local_barrier();
    ROLLED
    for (uint turn = 0; turn < HASH_LANES; turn += AT_ONCE)
        mix_hashes(&pages, launch.rows, self - self % HASH_LANES + turn, &shared);
    local_barrier();
    report(&launch, results, nonce, end_hash(&shared), 0);
}
