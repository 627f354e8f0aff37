/* The suffixes are dealt into buckets by their first byte. A bucket fits the cache, and is dealt by
 * its next bits, after which few suffixes are out of place and an insertion sort ends the work. */
#include "pow/astrobwt.h"

#include <sodium.h>
#include <stdlib.h>

#include "common/memory.h"
#include "pow/hashes/keccak.h"
#include "pow/words.h"

enum { PREFIX = sizeof(uint64_t), FIRST_BITS = 8, NEXT_BITS = 13 };

typedef struct {
    uint32_t suffixes[ASTROBWT_MAX_TEXT]; /* each as the place where it starts */
    uint32_t bucket[ASTROBWT_MAX_TEXT];
    uint8_t text[ASTROBWT_MAX_TEXT + PREFIX]; /* zeros follow its end */
    uint8_t transform[ASTROBWT_MAX_TEXT + 1];
} workspace;

/* The zeros after the text sort as its end does, except against zeros of the text itself. */
static inline bool precedes(const uint8_t *text, size_t size, uint32_t left, uint32_t right) {
    uint64_t left_prefix = load_be64(text + left), right_prefix = load_be64(text + right);
    if (left_prefix != right_prefix)
        return left_prefix < right_prefix;
    int order = memcmp(text + left, text + right, size - MAX(left, right));
    return order != 0 ? order < 0 : left > right;
}

static void counts_to_starts(uint32_t *counts, size_t size) {
    uint32_t start = 0;
    for (size_t i = 0; i < size; i++) {
        uint32_t count = counts[i];
        counts[i] = start;
        start += count;
    }
}

static inline uint32_t next_bits(const uint8_t *text, uint32_t suffix) {
    return load_be32(text + suffix) << FIRST_BITS >> (32 - NEXT_BITS);
}

/* Sorts suffixes that share their first byte into `sorted`. */
static void sort_bucket(const uint8_t *text, size_t size, const uint32_t *suffixes, size_t count,
                        uint32_t *sorted) {
    uint32_t places[1 << NEXT_BITS] = {0};
    for (size_t i = 0; i < count; i++)
        places[next_bits(text, suffixes[i])]++;
    counts_to_starts(places, COUNT_OF(places));
    for (size_t i = 0; i < count; i++)
        sorted[places[next_bits(text, suffixes[i])]++] = suffixes[i];
    for (size_t i = 1; i < count; i++) {
        uint32_t suffix = sorted[i];
        size_t at = i;
        for (; at > 0 && precedes(text, size, suffix, sorted[at - 1]); at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = suffix;
    }
}

static uint8_t byte_before(const uint8_t *text, size_t suffix) {
    return suffix > 0 ? text[suffix - 1] : 0;
}

static void transform(workspace *w, size_t size) {
    memset(w->text + size, 0, PREFIX);
    uint32_t places[1 << FIRST_BITS] = {0};
    for (size_t i = 0; i < size; i++)
        places[w->text[i]]++;
    counts_to_starts(places, COUNT_OF(places));
    for (uint32_t i = 0; i < size; i++)
        w->suffixes[places[w->text[i]]++] = i;

    uint8_t *out = w->transform;
    *out++ = byte_before(w->text, size); /* the empty suffix leads */
    for (size_t byte = 0, start = 0; byte < COUNT_OF(places); start = places[byte++]) {
        size_t count = places[byte] - start;
        sort_bucket(w->text, size, w->suffixes + start, count, w->bucket);
        for (size_t i = 0; i < count; i++)
            *out++ = byte_before(w->text, w->bucket[i]);
    }
}

const uint8_t *astrobwt_transform(const uint8_t *text, size_t size, void *scratch) {
    workspace *w = scratch;
    memcpy(w->text, text, size);
    transform(w, size);
    return w->transform;
}

/* Replaces the key with the next. */
static void run_stage(workspace *w, uint8_t key[32], size_t size) {
    const uint8_t nonce[crypto_stream_salsa20_NONCEBYTES] = {0};
    crypto_stream_salsa20(w->text, size, nonce, key);
    transform(w, size);
    sha3_256(w->transform, size + 1, key);
}

/* Returns the second text's size. */
static size_t run_first_stage(workspace *w, const uint8_t *bytes, size_t size, uint8_t key[32]) {
    sha3_256(bytes, size, key);
    run_stage(w, key, ASTROBWT_FIRST_SIZE);
    return ASTROBWT_FIRST_SIZE + (load_le32(key) & ASTROBWT_SIZE_MASK);
}

size_t astrobwt_second_size(const uint8_t *bytes, size_t size, void *scratch) {
    uint8_t key[32];
    return run_first_stage(scratch, bytes, size, key);
}

static void hash(const uint8_t *bytes, size_t size, uint8_t digest[32]) {
    workspace *w = must_alloc(1, sizeof *w);
    run_stage(w, digest, run_first_stage(w, bytes, size, digest));
    free(w);
}

static verify_result verify(const algorithm *alg, const uint8_t *input, size_t size,
                            const uint32_t *proof, void *scratch, checked *out) {
    (void)alg, (void)proof;
    if (!blob_size_fits(size))
        return VERIFY_HEADER_SIZE;
    run_stage(scratch, out->digest, run_first_stage(scratch, input, size, out->digest));
    out->score = u256_from_little_endian(out->digest);
    return VERIFY_OK;
}

const algorithm astrobwt_algorithm = {
    .name = "astrobwt",
    .family = "astrobwt",
    .unit = "H",
    .work_per_solution = 1,
    .header_size = TYPICAL_BLOB_SIZE,
    .scratch_size = sizeof(workspace),
    .fast_gpu_rate = 50e3,
    .is_slow = true,
    .skipped_nonces = 1,
    .hash = hash,
    .verify = verify,
    .lay_out = blob_lay_out,
};
