/* An edge's nodes, from SipHash. */

INLINE uint cuckatoo_node(sip_state keyed, uint edge, uint side) {
    return (uint)sip_step(&keyed, 2 * (ulong)edge | side) & NODE_MASK;
}

/* A Cuckaroo edge's (U, V), from its own output of the chain and the block's last. */
INLINE uint2 cuckaroo_nodes(ulong own, ulong last, uint position) {
    return as_uint2(position == BLOCK_EDGES - 1 ? last : own ^ last) & NODE_MASK;
}
