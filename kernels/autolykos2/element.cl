/* The table's elements. One is eight words of a number, the most significant first, whose top byte
 * is 0. Its 65 compressions bound the speed, and read no memory. */

#define ELEMENT_SIZE 32
#define FULL_BLOCKS 64
#define ELEMENT_INPUT_SIZE (128 * FULL_BLOCKS + 8)

/* The input is the index, the height, and the numbers 0 to 1023 in eight big-endian bytes each. So
 * a block's first word holds the last of the 16 numbers that the block before it began. */
INLINE uint8 make_element(uint index, uint height, uint one) {
    ulong state[8];
    blake2b_begin(state);
    blake2b_block block = {{input_word(index, height)}, true, one};
    ROLLED
    for (uint number = 0; number <= FULL_BLOCKS; number++) {
        const bool last = number == FULL_BLOCKS;
        const uint first = swap_bytes(16 * number);
        UNROLL
        for (uint i = 0; i < 15; i++)
            block.words[1 + i] = as_ulong((uint2)(0, last ? 0 : first + (i << 24)));
        blake2b_compress(state, &block, last ? ELEMENT_INPUT_SIZE : 128 * (number + 1), last);
        block.words[0] = as_ulong((uint2)(0, first + (15u << 24)));
    }
    uint8 element = digest_words(state);
    element.s0 &= 0x00ffffff;
    return element;
}

INLINE void build_element(const dataset_slice *slice, __global uint4 *part, uint offset) {
    if (offset < slice->count)
        ((__global uint8 *)part)[slice->first_in_part + offset] = make_element(
            slice->first + offset, slice->epoch_number, slice->row_size / ELEMENT_SIZE);
}
