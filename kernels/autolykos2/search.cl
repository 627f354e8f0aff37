/* One nonce to a work-item. How many small reads the memory serves bounds the speed.
 *
 * The host defines WORDS_AT_ONCE, the words of the index hash whose four elements each are read
 * before any is used, and PAIRED. With that, two neighbouring work-items read the two halves of the
 * elements of both their nonces, so that an element is one coalesced read. */

/* The sums of four of the elements' words, whose carries wait until the end. */
typedef ulong4 half_sum;

INLINE uint4 read_half(const dataset *table, uint index, uint which) {
    return row_at(table, index, ELEMENT_SIZE)[which];
}

/* The digest from which a nonce's 32 indices are taken. */
INLINE uint8 index_hash(const dataset_launch *launch, const dataset *table, ulong nonce) {
    ulong message[6] = {0};
    UNROLL
    for (int i = 0; i < 4; i++)
        message[i] = upsample(launch->header[2 * i + 1], launch->header[2 * i]);
    message[4] = input_word(nonce >> 32, nonce);
    const blake2b_block first = {{message[0], message[1], message[2], message[3], message[4]}};
    const uint8 digest = blake2b_short(&first, 40);

    const uint index = upsample(digest.s6, digest.s7) % launch->rows.value;
    const uint4 high = read_half(table, index, 0), low = read_half(table, index, 1);
    const ulong input[10] = {input_word(high.x, high.y),
                             input_word(high.z, high.w),
                             input_word(low.x, low.y),
                             input_word(low.z, low.w),
                             message[0],
                             message[1],
                             message[2],
                             message[3],
                             message[4],
                             0};
    /* The element's zero byte is left out. */
    blake2b_block second = {{0}};
    UNROLL
    for (int i = 0; i < 9; i++)
        second.words[i] = input[i] >> 8 | input[i + 1] << 56;
    return blake2b_short(&second, 71);
}

/* The index in the four bytes from that one on. */
INLINE uint index_at(uint8 hash, int byte, divisor elements) {
    const uint words[9] = {hash.s0, hash.s1, hash.s2, hash.s3, hash.s4,
                           hash.s5, hash.s6, hash.s7, hash.s0};
    const uint word = words[byte / 4];
    return modulo(byte % 4 ? funnel(word, words[byte / 4 + 1], byte % 4 * 8) : word, elements);
}

/* Sums half `which` of the elements of each hash; or unless PAIRED, each half of the first's.
 * Turning the hashes, and not indexing them, keeps them in registers. */
INLINE void gather(const dataset *table, divisor elements, uint8 first, uint8 second, uint which,
                   half_sum *sums) {
    ROLLED
    for (int word = 0; word < 8; word += WORDS_AT_ONCE) {
        UNROLL
        for (int byte = 0; byte < 4 * WORDS_AT_ONCE; byte++) {
            const uint index = index_at(first, byte, elements);
            sums[0] += convert_ulong4(read_half(table, index, which));
            sums[1] +=
                convert_ulong4(PAIRED ? read_half(table, index_at(second, byte, elements), which)
                                      : read_half(table, index, 1));
        }
        UNROLL
        for (int i = 0; i < WORDS_AT_ONCE; i++) {
            first = first.s12345670;
            second = second.s12345670;
        }
    }
}

/* The top 64 bits of the sum's digest. */
INLINE ulong score_of(half_sum high, half_sum low) {
    ulong words[8] = {high.x, high.y, high.z, high.w, low.x, low.y, low.z, low.w};
    UNROLL
    for (int i = 7; i > 0; i--)
        words[i - 1] += words[i] >> 32;
    blake2b_block block = {{0}};
    UNROLL
    for (int i = 0; i < 4; i++)
        block.words[i] = input_word(words[2 * i], words[2 * i + 1]);
    const uint8 digest = blake2b_short(&block, ELEMENT_SIZE);
    return upsample(digest.s0, digest.s1);
}

/* The work-groups that also build are spread over the launch, so that others read meanwhile. */
INLINE void build_ahead(const dataset_slice *slice, __global uint4 *part) {
    if (slice->count == 0)
        return;
    const uint spacing = (uint)get_num_groups(0) / ((slice->count + THREADS - 1) / THREADS);
    const uint group = get_group_id(0);
    if (group % spacing == 0)
        build_element(slice, part, group / spacing * THREADS + get_local_id(0));
}

DATASET_KERNEL search(SEARCH_PARAMETERS) {
    build_ahead(&launch.ahead, ahead_part);

    const dataset table = DATASET;
    const ulong nonce = launch.first + get_global_id(0);
    const uint8 hash = index_hash(&launch, &table, nonce);
    half_sum sums[2] = {0, 0};
#if PAIRED
    __local uint8 hashes[THREADS];
    __local half_sum mail[THREADS];
    const uint item = get_local_id(0), odd = item % 2;
    hashes[item] = hash;
    barrier(CLK_LOCAL_MEM_FENCE);
    gather(&table, launch.rows, hashes[item - odd], hashes[item | 1], odd, sums);
    mail[item ^ 1] = odd ? sums[0] : sums[1];
    barrier(CLK_LOCAL_MEM_FENCE);
    const ulong score = score_of(odd ? mail[item] : sums[0], odd ? sums[1] : mail[item]);
#else
    gather(&table, launch.rows, hash, hash, 0, sums);
    const ulong score = score_of(sums[0], sums[1]);
#endif
    report(&launch, results, nonce, score, 0);
}
