/* Filing records into exact fine buckets, in whole aligned pieces.
 *
 * An exact bucket is an array of 4-byte y and one of 2-byte nodes, so a tile's runs would be short
 * and would begin and end within a 32-byte sector. Memory with error correction reads such a sector
 * before it writes it, which halves the speed. So a work-group keeps a bin for each bucket in local
 * memory from one step to the next, and writes only full bins, from the bucket's front. What is
 * left in the bins at the end goes to the bucket's back, where it cannot misalign the front. */

#define BIN (TILE / FINE)      /* records */
#define STEP_ITEMS (ITEMS / 2) /* so that a bin seldom fills twice in a step */
#define STEP (THREADS * STEP_ITEMS)
#define NOWHERE 0xffffffffu

typedef struct {
    uint4 others[TILE / 4];
    uint4 nodes[TILE / 8];
    uint counts[FINE];  /* records in a bin or waiting for it */
    uint targets[FINE]; /* where a full bin goes, in records from the arrays' starts */
    uint crowded;       /* the last step in which a bin filled twice */
} bins;

INLINE __global uint *exact_others(const memory *m) {
    return (__global uint *)m->scratch;
}

INLINE __global ushort *exact_nodes(const memory *m, const step_parameters *step) {
    return (__global ushort *)second_array(m, step);
}

INLINE __global uint *front_count(const memory *m, const step_parameters *step, uint bucket) {
    return &m->counts[step->fine_counters + bucket];
}

INLINE __global uint *back_count(const memory *m, const step_parameters *step, uint bucket) {
    return front_count(m, step, bucket) + COARSE * MAX_BUCKETS;
}

/* The back grows a bin at a time towards the front. */
INLINE uint back_position(uint number, uint capacity) {
    return capacity - BIN + (number % BIN) - (number & -BIN);
}

INLINE uint bin_of(uint node) {
    return node >> NODE_BITS & (FINE - 1);
}

/* Synchronises. */
INLINE void bins_begin(__local bins *b) {
    if (item() < FINE)
        b->counts[item()] = 0;
    if (item() == 0)
        b->crowded = 0;
    synchronise();
}

/* Stores the records whose turn has come. The others move up by a bin, and these out of range. */
INLINE void bins_store(__local bins *b, const uint2 *records, uint *slots) {
    UNROLL
    for (int i = 0; i < STEP_ITEMS; i++) {
        uint at = bin_of(records[i].x) * BIN + slots[i];
        if (slots[i] < BIN) {
            ((__local uint *)b->others)[at] = records[i].y;
            ((__local ushort *)b->nodes)[at] = records[i].x;
        }
        slots[i] -= BIN;
    }
}

/* A bin that finds its bucket full is dropped here, and counted by the bucket's reader. */
INLINE void bins_reserve(__local bins *b, const memory *m, const step_parameters *step, uint bucket,
                         uint turn) {
    uint count = b->counts[item()];
    uint target = NOWHERE;
    if (count >= BIN) {
        uint at = atomic_add(front_count(m, step, bucket), BIN);
        b->counts[item()] = count - BIN;
        if (count >= 2 * BIN)
            atomic_xchg(&b->crowded, turn);
        if (at < step->capacity)
            target = bucket * step->capacity + at;
    }
    b->targets[item()] = target;
}

/* Writes 16 bytes of an array, `width` records, if their bin is full. */
INLINE void write_piece(__local const bins *b, __local const uint4 *from, __global void *to,
                        uint width, uint piece) {
    uint target = b->targets[piece / (BIN / width)];
    if (target != NOWHERE)
        ((__global uint4 *)to)[target / width + piece % (BIN / width)] = from[piece];
}

INLINE void bins_write(__local const bins *b, const memory *m, const step_parameters *step) {
    UNROLL
    for (int i = 0; i < ITEMS / 4; i++)
        write_piece(b, b->others, exact_others(m), 4, i * THREADS + item());
    UNROLL
    for (int i = 0; i < ITEMS / 8; i++)
        write_piece(b, b->nodes, exact_nodes(m, step), 8, i * THREADS + item());
}

/* Takes STEP_ITEMS records from each work-item. `*turn` counts the writes, from 0. */
INLINE void bins_add(__local bins *b, const memory *m, const step_parameters *step,
                     uint first_bucket, const uint2 *records, uint present, uint *turn) {
    uint slots[STEP_ITEMS];
    UNROLL
    for (int i = 0; i < STEP_ITEMS; i++) {
        slots[i] = atomic_add(&b->counts[bin_of(records[i].x)], present >> i & 1);
        slots[i] = present >> i & 1 ? slots[i] : NOWHERE;
    }
    bins_store(b, records, slots);
    bool crowded;
    do {
        ++*turn;
        synchronise();
        if (item() < FINE)
            bins_reserve(b, m, step, first_bucket + item(), *turn);
        synchronise();
        crowded = b->crowded == *turn;
        bins_write(b, m, step);
        synchronise();
        bins_store(b, records, slots);
    } while (crowded);
}

INLINE void bins_end(__local bins *b, const memory *m, const step_parameters *step,
                     uint first_bucket) {
    if (item() < FINE)
        b->targets[item()] =
            atomic_add(back_count(m, step, first_bucket + item()), b->counts[item()]);
    synchronise();
    ROLLED
    for (uint slot = item(); slot < TILE; slot += THREADS) {
        uint bin = slot / BIN;
        uint number = b->targets[bin] + slot % BIN;
        if (slot % BIN < b->counts[bin] && number < step->capacity) {
            uint at = (first_bucket + bin) * step->capacity + back_position(number, step->capacity);
            exact_others(m)[at] = ((__local uint *)b->others)[slot];
            exact_nodes(m, step)[at] = ((__local ushort *)b->nodes)[slot];
        }
    }
}
