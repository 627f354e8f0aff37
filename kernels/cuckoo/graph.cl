/* The shape of the graph, and the memory that every kernel is given.
 *
 * The host defines CUCKAROO (0 or 1), EDGE_BITS, COARSE_BITS, FINE_BITS, THREADS and ITEMS.
 * From its top, a node's number is its coarse bucket, its fine bucket, and NODE_BITS more. */

#define CYCLE 42
#define NODE_MASK (0xffffffffu >> (32 - EDGE_BITS))
#define NODE_BITS (EDGE_BITS - COARSE_BITS - FINE_BITS)
#define COARSE (1u << COARSE_BITS)
#define FINE (1u << FINE_BITS)
#define MAX_BUCKETS (COARSE > FINE ? COARSE : FINE) /* of one sort */

/* An edge at node n meets the edges at n ^ TWIN. */
#define TWIN (CUCKAROO ? 0u : 1u)

/* A work-group sorts a tile of records at a time, each work-item holding ITEMS of them. */
#define TILE (THREADS * ITEMS)

/* Runs are written no nearer than this to a buffer's start, since a run's address is kept less its
 * first slot. */
#define MARGIN (TILE * sizeof(uint2))

typedef __global uchar *address;

typedef struct {
    address arena[ARENA_BUFFERS];
    address scratch;
    __global const segment *segments;
    __global uint *counts; /* records offered to each segment and fine bucket */
    __global uint *ends;   /* where one that overflowed stops */
    __global uint *dead;   /* a bit for each edge, in the plans that keep one */
    __global graph_report *report;
} memory;

/* All kernels take the same arguments, so that the host can replay any plan with one loop. */
#define PARAMETERS                                                                                 \
    const ulong4 keys, const step_parameters step, const ulong4 next_keys, address a0, address a1, \
        address a2, address a3, address a4, address a5, address a6, address a7, address a8,        \
        address a9, address a10, address a11, address a12, address a13, address a14, address a15,  \
        address scratch, __global const segment *segments, __global uint *counts,                  \
        __global uint *ends, __global uint *dead, __global graph_report *report

#define KERNEL(name)                                                                               \
    __kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void name(PARAMETERS)

/* One that gains by a fourth resident work-group. NVIDIA's compiler keeps to the host's limit on
 * registers only where it does not know the size of the work-group. */
#if NVIDIA_GENERATION
#define CAPPED_KERNEL(name) __kernel void name(PARAMETERS)
#else
#define CAPPED_KERNEL KERNEL
#endif

#define MEMORY                                                                                     \
    {                                                                                              \
        {a0, a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11, a12, a13, a14, a15}, scratch, segments, \
            counts, ends, dead, report                                                             \
    }

/* The remainder tells the compiler of a capped kernel the range. */
INLINE uint item(void) {
    return get_local_id(0) % THREADS;
}

/* The group's number in dimension 0, among those that work on this graph. */
INLINE uint own_group(const step_parameters *step) {
    return get_group_id(0) - step->seeders;
}

/* The fine bucket of a kernel that is launched as (fine bucket, column), within its batch. */
INLINE uint own_bucket(const step_parameters *step) {
    return get_group_id(1) * step->fine_count + own_group(step);
}

INLINE void synchronise(void) {
    barrier(CLK_LOCAL_MEM_FENCE);
}

INLINE address pick(uint number, address a, address b, address c, address d) {
    return number & 2 ? (number & 1 ? d : c) : (number & 1 ? b : a);
}

/* Indexing the array with a variable would move it from registers to memory. */
INLINE address locate(const memory *m, uint place) {
    const address *a = m->arena;
    uint number = place >> PLACE_BITS;
    address buffer =
        pick(number / 4, pick(number, a[0], a[1], a[2], a[3]), pick(number, a[4], a[5], a[6], a[7]),
             pick(number, a[8], a[9], a[10], a[11]), pick(number, a[12], a[13], a[14], a[15]));
    return buffer + (size_t)(place & ((1u << PLACE_BITS) - 1)) * PLACE_UNIT;
}

INLINE uint records_held(const memory *m, uint counter, uint capacity) {
    uint offered = m->counts[counter];
    return offered <= capacity ? offered : m->ends[counter];
}

typedef struct {
    address records;
    uint count;
} source;

/* The segment of a kernel that is launched as (share of a segment, row, column). */
INLINE source own_segment(const memory *m, const step_parameters *step) {
    uint number = step->source + get_group_id(1) * COARSE + step->first_column + get_group_id(2);
    segment held = m->segments[number];
    return (source){locate(m, held.place), records_held(m, number, held.capacity)};
}

INLINE address second_array(const memory *m, const step_parameters *step) {
    return m->scratch + (size_t)step->second_array * PLACE_UNIT;
}

INLINE void clear_words(__global uint *words, uint count) {
    for (uint i = get_global_id(0); i < count; i += get_global_size(0))
        words[i] = 0;
}

/* Empties the first row of segments, which takes the first round's seeds. */
KERNEL(clear_seeds) {
    clear_words(counts, COARSE);
}

/* Forgets the rest of the last graph, which may have been abandoned at any step. */
KERNEL(begin_graph) {
    clear_words(counts + COARSE, step.fine_counters - COARSE + 2 * COARSE * MAX_BUCKETS);
    if (get_global_id(0) == 0)
        report->survivors = report->suspect_count = report->edge_count = 0;
}
