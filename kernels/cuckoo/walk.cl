/* The last trim: keeping only the edges that lie on a closed walk of 42 steps.
 *
 * Round r drops about 2/r of the edges, so rounds stop paying while millions are left. Instead the
 * survivors are linked to their neighbours, and a walk starts from each. It steps only onto edges
 * with a higher number than its start, so it lasts five steps on average, and each cycle is walked
 * once. Random reads bound the speed.
 *
 * The scratch buffer's first array holds a link for each survivor. Its second holds a table of
 * slots for each side, then a flag for each survivor. Survivors are numbered from 1; 0 is none. */

/* x and y are the nodes. z and w are the next survivor round the ring of those that share a slot,
 * on side U and on side V. */
typedef uint4 link;

/* Walks are free to repeat an edge, which is cheaper than checking, until one has gone on for this
 * many steps: short cycles that touch can multiply it without end. */
#define UNCHECKED_STEPS 256

INLINE uint on_side(uint2 both, uint side) {
    return side ? both.y : both.x;
}

INLINE __global link *links(const memory *m) {
    return (__global link *)m->scratch;
}

INLINE __global uint *slot_of(const memory *m, const step_parameters *step, uint node, uint side) {
    uint slot = mul_hi((node & ~TWIN) << (32 - EDGE_BITS), step->slots);
    return (__global uint *)second_array(m, step) + side * step->slots + slot;
}

INLINE __global uint *reported_flags(const memory *m, const step_parameters *step) {
    return (__global uint *)second_array(m, step) + 2 * step->slots;
}

INLINE uint last_survivor(const memory *m, const step_parameters *step) {
    return min(m->report->survivors, step->capacity - 1);
}

KERNEL(clear_slots) {
    const memory m = MEMORY;
    clear_words((__global uint *)second_array(&m, &step), 2 * step.slots + step.capacity);
}

/* Numbers the survivors, and chains each to the one that last took its slot. */
KERNEL(chain_edges) {
    __local uint first_number;
    const memory m = MEMORY;
    const source from = own_segment(&m, &step);
    uint share = (from.count + get_num_groups(0) - 1) / get_num_groups(0);
    uint first = min((uint)get_group_id(0) * share, from.count);
    uint count = min(share, from.count - first);
    if (item() == 0)
        first_number = 1 + atomic_add(&report->survivors, count);
    synchronise();

    for (uint i = item(); i < count; i += THREADS) {
        uint2 nodes = ((__global const uint2 *)from.records)[first + i];
        uint number = first_number + i;
        if (number < step.capacity)
            links(&m)[number] = (link)(nodes, atomic_xchg(slot_of(&m, &step, nodes.x, 0), number),
                                       atomic_xchg(slot_of(&m, &step, nodes.y, 1), number));
        else
            atomic_inc(&report->overflows);
    }
}

/* Joins each chain's end to its head, so that a walk needs no table. */
KERNEL(close_rings) {
    const memory m = MEMORY;
    uint last = last_survivor(&m, &step);
    for (uint number = 1 + get_global_id(0); number <= last; number += get_global_size(0)) {
        link own = links(&m)[number];
        if (own.z == 0)
            own.z = *slot_of(&m, &step, own.x, 0);
        if (own.w == 0)
            own.w = *slot_of(&m, &step, own.y, 1);
        links(&m)[number] = own;
    }
}

/* A place in the search. The walk leaves path[depth] on side depth % 2. */
typedef struct {
    uint depth;
    uint edge;      /* path[depth] */
    uint node;      /* that edge's, on that side */
    uint candidate; /* the member of its ring to look at next */
} position;

INLINE void report_walk(const memory *m, const step_parameters *step, const uint *path) {
    ROLLED
    for (int i = 0; i < CYCLE; i++) {
        if (atomic_xchg(&reported_flags(m, step)[path[i]], 1))
            continue;
        uint at = atomic_inc(&m->report->suspect_count);
        if (at < MAX_SUSPECTS)
            vstore2(links(m)[path[i]].xy, 0, m->report->suspects[at]);
        else
            atomic_inc(&m->report->overflows);
    }
}

INLINE bool on_path(const uint *path, uint depth, uint edge) {
    bool found = false;
    ROLLED
    for (uint i = 0; i <= depth; i++)
        found |= path[i] == edge;
    return found;
}

/* A depth-first search from each survivor. It is one flat loop with one read a turn, so that a
 * work-item on a long walk does not keep its neighbours from starting new ones. */
CAPPED_KERNEL(walk) {
    const memory m = MEMORY;
    const uint last = last_survivor(&m, &step);
    uint path[CYCLE];
    position forks[CYCLE];
    uint fork_count = 0;
    uint next_start = 1 + get_global_id(0);
    uint start = 0;
    uint steps = 0;
    position at = {0, 0, 0, 0};
    for (;;) {
        bool ring_done = at.candidate == at.edge;
        bool starting = ring_done && fork_count == 0;
        if (starting && next_start > last)
            break;
        if (ring_done && !starting)
            at = forks[--fork_count];

        link seen = links(&m)[starting ? next_start : at.candidate];
        if (starting) {
            path[0] = start = next_start;
            next_start += get_global_size(0);
            at = (position){0, start, seen.x, seen.z};
            steps = 0;
            continue;
        }
        uint side = at.depth % 2;
        uint edge = at.candidate;
        bool meets = on_side(seen.xy, side) == (at.node ^ TWIN);
        at.candidate = on_side(seen.zw, side);
        if (meets && at.depth == CYCLE - 1 && edge == start)
            report_walk(&m, &step, path);
        if (!meets || at.depth == CYCLE - 1 || edge <= start ||
            (++steps > UNCHECKED_STEPS && on_path(path, at.depth, edge)))
            continue;
        if (at.candidate != at.edge)
            forks[fork_count++] = at;
        at = (position){at.depth + 1, edge, on_side(seen.xy, !side), on_side(seen.zw, !side)};
        path[at.depth] = edge;
    }
}
