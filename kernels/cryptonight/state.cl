/* The memory of a CryptoNight hash, and its first step. The host defines COPIES, and the sizes of
 * work-groups: HASH_THREADS where a work-item has a hash, and ROW_THREADS where eight share one. */

/* A cell is held as a uint4 for AES, and as a ulong2 for arithmetic. */
typedef struct {
    uint4 row[ROW_CELLS]; /* the latest, of the fill or the fold */
    ulong2 a, b, e;       /* the loop's */
    ulong quotient, root, tweak;
    ulong keccak[25];
} hash_state;

typedef char the_state_fits[sizeof(hash_state) <= STATE_BYTES ? 1 : -1];

typedef __global uchar *address;

/* `table` is AES's, which `begin` writes for the loop. */
#define PARAMETERS                                                                                 \
    const batch_input input, const pad_step step, __global batch_report *report,                   \
        __global hash_state *states, __global uint *table, address p0, address p1, address p2,     \
        address p3, address p4, address p5, address p6, address p7, address p8, address p9,        \
        address p10, address p11, address p12, address p13, address p14, address p15

#define KERNEL(name, threads)                                                                      \
    __kernel __attribute__((reqd_work_group_size(threads, 1, 1))) void name(PARAMETERS)

/* Pads lie 2 MiB apart, and the fill goes through them side by side. Each pad's rows are permuted
 * by its own twist, or all those writes could fall to one channel of the memory. */
typedef struct {
    address start;
    uint twist;
} pad;

INLINE pad pad_in(const address *buffers, const pad_step *step, uint hash) {
    return (pad){buffers[hash / step->pads_per_buffer] +
                     (size_t)(hash % step->pads_per_buffer) * PAD_BYTES,
                 hash * 0x9e37 % PAD_ROWS * (16 * ROW_CELLS)};
}

#define BUFFERS                                                                                    \
    { p0, p1, p2, p3, p4, p5, p6, p7, p8, p9, p10, p11, p12, p13, p14, p15 }

/* The cell at that offset in bytes, of which only the bits that can name a cell count. */
INLINE __global ulong2 *cell_at(pad own, uint offset) {
    return (__global ulong2 *)(own.start + ((offset & (PAD_BYTES - 16)) ^ own.twist));
}

KERNEL(begin, HASH_THREADS) {
    const uint hash = get_global_id(0);
    for (uint byte = hash; byte < 256; byte += get_global_size(0))
        table[byte] = aes_entry(byte);
    if (hash >= step.hashes)
        return;
    uint2 lanes[25];
    uchar bytes[INPUT_BLOCKS * RATE];
    absorb_input(lanes, bytes, &input, hash, KECCAK_PADDING);
    __global hash_state *state = &states[hash];
    UNROLL
    for (int i = 0; i < 25; i++)
        state->keccak[i] = as_ulong(lanes[i]);
    state->a = as_ulong2((uint4)(lanes[0] ^ lanes[4], lanes[1] ^ lanes[5]));
    state->b = as_ulong2((uint4)(lanes[2] ^ lanes[6], lanes[3] ^ lanes[7]));
    state->e = as_ulong2((uint4)(lanes[8] ^ lanes[10], lanes[9] ^ lanes[11]));
    state->quotient = as_ulong(lanes[12]);
    state->root = as_ulong(lanes[13]);
    state->tweak = as_ulong(lanes[24] ^ lane_at(bytes + 35));
}
