/* An edge's nodes, from SipHash. */

INLINE uint cuckatoo_node(sip_state keyed, uint edge, uint side) {
    const uint2 word = (uint2)(2 * edge + side, EDGE_BITS == 32 ? edge >> 31 : 0);
    return sip_low_half(keyed, as_ulong(word)) & NODE_MASK;
}

/* A Cuckaroo edge's (U, V), from its own output of the chain and the block's last. */
INLINE uint2 cuckaroo_nodes(ulong own, ulong last, uint position) {
    return as_uint2(position == BLOCK_EDGES - 1 ? last : own ^ last) & NODE_MASK;
}
