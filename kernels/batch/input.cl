/* The start of a hash: Keccak over the header with its nonce set. */

#define RATE 136
#define RATE_LANES (RATE / 8)
#define INPUT_BLOCKS (4 * INPUT_WORDS / RATE + 1)

#define KECCAK_PADDING 0x01
#define SHA3_PADDING 0x06

INLINE __global batch_hash *hashes_of(__global batch_report *report) {
    return (__global batch_hash *)(report + 1);
}

INLINE uint2 lane_at(const uchar *bytes) {
    ulong lane = 0;
    for (int i = 0; i < 8; i++)
        lane |= (ulong)bytes[i] << 8 * i;
    return as_uint2(lane);
}

/* Leaves the padded header of the batch's hash of that number in `bytes`, and the state in `lanes`.
 */
INLINE void absorb_input(uint2 *lanes, uchar bytes[INPUT_BLOCKS * RATE], const batch_input *input,
                         uint number, uchar padding) {
    const uint end = (input->size / RATE + 1) * RATE;
    ROLLED
    for (uint i = 0; i < end; i++)
        bytes[i] = i < input->size ? input->words[i / 4] >> i % 4 * 8 : 0;
    const ulong nonce = upsample(input->first_high, input->first_low) + number;
    ROLLED
    for (uint i = 0; i < input->nonce_width; i++)
        bytes[input->nonce_places[i]] = nonce >> 8 * i;
    bytes[input->size] = padding;
    bytes[end - 1] |= 0x80;

    UNROLL
    for (int i = 0; i < 25; i++)
        lanes[i] = 0;
    ROLLED
    for (uint at = 0; at < end; at += RATE) {
        UNROLL
        for (int i = 0; i < RATE_LANES; i++)
            lanes[i] ^= lane_at(bytes + at + 8 * i);
        keccak_permute(lanes);
    }
}
