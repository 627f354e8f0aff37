/* Seeding the next graph while this one is trimmed.
 *
 * SipHash bounds seeding, and memory the later rounds. So the kernels of those rounds have twins,
 * in which some work-groups seed. They lie among the others in the launch, so that each compute
 * unit runs both kinds at once. Cuckaroo gains nothing by it. */

#if !CUCKAROO

INLINE void seed_next_graph(__local tile *t, const memory *m, const step_parameters *step,
                            ulong4 keys) {
    const uint line = get_group_id(2) * get_num_groups(1) + get_group_id(1);
    const uint offset = (line * step->seeders + get_group_id(0)) * GROUP_EDGES;
    const step_parameters seeding = {.columns = COARSE};
    if (offset < step->seeded_edges)
        seed_block(t, m, &seeding, sip_start(keys), block_from(step->first_edge + offset),
                   step->seeds_pairs ? TO_PAIRS : TO_INDICES);
}

#define TWIN_KERNEL(name, local_type, work)                                                        \
    KERNEL(name##_and_seed) {                                                                      \
        __local union {                                                                            \
            tile seeds;                                                                            \
            local_type own;                                                                        \
        } shared;                                                                                  \
        const memory m = MEMORY;                                                                   \
        if (get_group_id(0) < step.seeders)                                                        \
            seed_next_graph(&shared.seeds, &m, &step, next_keys);                                  \
        else                                                                                       \
            work;                                                                                  \
    }

TWIN_KERNEL(split_exact, bins, split_exactly(&shared.own, &m, &step, sip_start(keys), PAIRS))
TWIN_KERNEL(split_folded, tile, split_tile(&shared.own, &m, &step))
TWIN_KERNEL(trim_exact, trimmer, trim(&shared.own, &m, &step, sip_start(keys), KEEP_PAIRS))
TWIN_KERNEL(trim_folded, tile, trim_tile(&shared.own, &m, &step))

#endif
