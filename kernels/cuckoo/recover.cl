/* Trimming forgets the edges' indices. For the one graph in 42 that leaves suspects, this hashes
 * every edge again and reports those that join a suspect's nodes. In the others it returns at once,
 * so a GPU on which it is short need not wait for the host to decide. */

#define FILTER_WORDS 2048

INLINE bool may_be_suspect(__local const uint *filter, uint u) {
    return filter[u / 32 % FILTER_WORDS] >> (u % 32) & 1;
}

INLINE void report_if_suspect(__global graph_report *report, uint suspects, uint edge,
                              uint2 nodes) {
    bool suspect = false;
    ROLLED
    for (uint i = 0; i < suspects; i++)
        suspect |= all(vload2(0, report->suspects[i]) == nodes);
    if (!suspect)
        return;
    uint at = atomic_inc(&report->edge_count);
    if (at < MAX_SUSPECTS)
        report->edges[at] = (graph_edge){edge, {nodes.x, nodes.y}};
    else
        atomic_inc(&report->overflows);
}

INLINE void recover_block(__global graph_report *report, uint suspects, __local const uint *filter,
                          sip_state keyed, uint block) {
#if CUCKAROO
    ulong outputs[BLOCK_EDGES];
    ROLLED
    for (uint i = 0; i < BLOCK_EDGES; i++)
        outputs[i] = sip_step(&keyed, block + i);
    ROLLED
    for (uint i = 0; i < BLOCK_EDGES; i++) {
        uint2 nodes = cuckaroo_nodes(outputs[i], outputs[BLOCK_EDGES - 1], i);
        if (may_be_suspect(filter, nodes.x))
            report_if_suspect(report, suspects, block + i, nodes);
    }
#else
    ROLLED
    for (uint i = 0; i < BLOCK_EDGES; i++) {
        uint u = cuckatoo_node(keyed, block + i, 0);
        if (may_be_suspect(filter, u))
            report_if_suspect(report, suspects, block + i,
                              (uint2)(u, cuckatoo_node(keyed, block + i, 1)));
    }
#endif
}

/* Takes step.capacity edges from step.first_edge. */
KERNEL(recover) {
    __local uint filter[FILTER_WORDS];
    const uint suspects = min(report->suspect_count, (uint)MAX_SUSPECTS);
    if (suspects == 0)
        return;
    for (uint i = item(); i < FILTER_WORDS; i += THREADS)
        filter[i] = 0;
    synchronise();
    for (uint i = item(); i < suspects; i += THREADS) {
        uint u = report->suspects[i][0];
        atomic_or(&filter[u / 32 % FILTER_WORDS], 1u << (u % 32));
    }
    synchronise();

    for (uint i = get_global_id(0); i < step.capacity / BLOCK_EDGES; i += get_global_size(0))
        recover_block(report, suspects, filter, sip_start(keys), step.first_edge + i * BLOCK_EDGES);
}
