/* Builds an Ethash dataset from its light cache, one item of 64 bytes in each work-item. Random
 * reads of the cache bound the speed. */

INLINE uint16 hash_item(uint16 item) {
    uint2 lanes[25] = {item.s01, item.s23, item.s45, item.s67,
                       item.s89, item.sab, item.scd, item.sef};
    lanes[8] = (uint2)(1, 0x80000000); /* the padding */
    keccak_permute(lanes);
    return (uint16)(lanes[0], lanes[1], lanes[2], lanes[3], lanes[4], lanes[5], lanes[6], lanes[7]);
}

DATASET_KERNEL build(BUILD_PARAMETERS) {
    const uint items_per_row = slice.row_size / 64, offset = get_global_id(0);
    if (offset >= slice.count * items_per_row)
        return;
    __global const uint16 *items = (__global const uint16 *)cache;
    const uint index = slice.first * items_per_row + offset;
    union {
        uint16 all;
        uint words[16];
    } mix = {items[modulo(index, slice.cache_items)]};
    mix.words[0] ^= index;
    mix.all = hash_item(mix.all);
    ROLLED
    for (uint first = 0; first < slice.parents; first += 16) {
        UNROLL
        for (uint w = 0; w < 16; w++) {
            const uint pick = (index ^ (first + w)) * FNV_PRIME ^ mix.words[w];
            mix.all = mix.all * FNV_PRIME ^ items[modulo(pick, slice.cache_items)];
        }
    }
    ((__global uint16 *)part)[(ulong)slice.first_in_part * items_per_row + offset] =
        hash_item(mix.all);
}
