/* Marking the nodes of a fine bucket in local memory, to learn which edges meet another.
 *
 * The marks come in pairs of bits. In Cuckatoo these are a node and its twin; in Cuckaroo, "seen"
 * and "seen again". Either way an edge sets its own bit, and lives if the other is set. */

INLINE void mark(__local uint *marks, uint position) {
    uint bit = 1u << (position % 32);
    uint before = atomic_or(&marks[position / 32], bit);
    if (CUCKAROO && (before & bit))
        atomic_or(&marks[position / 32], bit << 1);
}

INLINE uint is_met(__local const uint *marks, uint position) {
    return marks[position / 32] >> ((position ^ 1) % 32) & 1;
}
