/* Marking the nodes of a fine bucket in local memory, to learn which edges meet another.
 *
 * The marks come in pairs of bits. In Cuckatoo these are a node and its twin; in Cuckaroo, "seen"
 * and "seen again". Either way an edge sets its own bit, and lives if the other is set. */

/* Only the lowest five bits of a position count here, which saves cutting off the others. */
INLINE void mark(__local uint *word, uint position) {
    uint bit = 1u << position;
    uint before = atomic_or(word, bit);
    if (CUCKAROO && (before & bit))
        atomic_or(word, bit << 1);
}

/* Shifts a word's mark into the top of `marks`. */
INLINE uint collect_mark(uint marks, uint word, uint position) {
    return funnel_down(funnel_down(word, word, position), marks, 1);
}
