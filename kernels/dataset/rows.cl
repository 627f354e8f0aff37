/* What every dataset kernel begins with. The host defines THREADS, and for a search PARTS: the
 * buffers that the dataset lies in. A family's sources define
 *
 *   DATASET_KERNEL build(BUILD_PARAMETERS)      fills the slice's rows
 *   DATASET_KERNEL search(SEARCH_PARAMETERS)    calls report() for each nonce of the launch
 *   DATASET_KERNEL prepare_job(SEARCH_PARAMETERS)   fills `job_table`, if the family has one
 *
 * The last work-group may reach past the launch's nonces or the slice's rows. */

#define FNV_PRIME 0x01000193u

/* NVIDIA's compiler ignores a limit on registers once it knows the size of the work-group. */
#ifdef LIMITS_REGISTERS
#define DATASET_KERNEL __kernel void
#else
#define DATASET_KERNEL __kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void
#endif

#define BUILD_PARAMETERS                                                                           \
    const dataset_slice slice, __global uint4 *restrict part, __global const uint4 *restrict cache

typedef __global const uint4 *dataset_part;

#define SEARCH_PARAMETERS                                                                          \
    const dataset_launch launch, __global dataset_results *restrict results,                       \
        __global uint4 *job_table, __global uint4 *restrict ahead_part,                            \
        dataset_part restrict part0, dataset_part restrict part1, dataset_part restrict part2,     \
        dataset_part restrict part3, dataset_part restrict part4, dataset_part restrict part5,     \
        dataset_part restrict part6, dataset_part restrict part7

INLINE uint modulo(uint number, divisor by) {
    const uint rest = number + mul_hi(number, by.reciprocal) * by.negated;
    return min(rest, rest + by.negated);
}

#ifdef PARTS
typedef struct {
    dataset_part parts[MAX_PARTS];
    uint part_bits;
} dataset;

/* The value of a `dataset`, inside a kernel with SEARCH_PARAMETERS. */
#define DATASET                                                                                    \
    { {part0, part1, part2, part3, part4, part5, part6, part7}, launch.part_bits }

/* `row_size` is in bytes. */
INLINE dataset_part row_at(const dataset *d, uint row, uint row_size) {
    dataset_part part = d->parts[0];
    UNROLL
    for (int i = 1; i < PARTS; i++)
        part = row >> d->part_bits == i ? d->parts[i] : part;
    return part + (ulong)(PARTS > 1 ? row & ((1u << d->part_bits) - 1) : row) * (row_size / 16);
}

/* The same as row_at() + `which`, in fewer instructions, for a dataset of up to 64 GiB. */
INLINE dataset_part vector_at(const dataset *d, uint row, uint row_size, uint which) {
    return PARTS > 1 ? row_at(d, row, row_size) + which
                     : d->parts[0] + (row * (row_size / 16) + which);
}
#endif

/* Lists the nonce if it is one of the launch's and the top 64 bits of its score meet the target. */
INLINE void report(const dataset_launch *launch, __global dataset_results *results, ulong nonce,
                   ulong score, uint8 mix) {
    if (score > launch->target || nonce - launch->first >= launch->count)
        return;
    const uint at = atomic_inc(&results->count) - launch->counted;
    if (at < MAX_DATASET_SOLUTIONS) {
        results->solutions[at].nonce = nonce;
        results->solutions[at].score = score;
        vstore8(mix, 0, results->solutions[at].mix);
    }
}
