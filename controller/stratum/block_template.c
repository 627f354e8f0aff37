#include "controller/stratum/block_template.h"

#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "pow/hashes/keccak.h"

enum { HASH = 32, HEADER_SIZE = MIN_BLOB_SIZE, MINTED_INPUT = 0xff };
enum { OUTPUT_TO_KEY = 2, OUTPUT_TO_TAGGED_KEY = 3 };

/* Once it has failed, it reads zeros. */
typedef struct {
    const uint8_t *bytes;
    size_t at, size;
    bool failed;
} reader;

static void skip(reader *r, uint64_t count) {
    r->failed |= count > r->size - r->at;
    r->at = r->failed ? r->size : r->at + count;
}

static uint8_t read_byte(reader *r) {
    skip(r, 1);
    return r->failed ? 0 : r->bytes[r->at - 1];
}

static uint64_t read_varint(reader *r) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        uint8_t byte = read_byte(r);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    r->failed = true;
    return 0;
}

static size_t write_varint(uint8_t *bytes, uint64_t value) {
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[size++] = (uint8_t)(value | 0x80);
    bytes[size] = (uint8_t)value;
    return size + 1;
}

static void read_miner_transaction(reader *r, block_template *block) {
    uint64_t version = read_varint(r);
    read_varint(r); /* when it unlocks */
    r->failed |= read_varint(r) != 1;
    r->failed |= read_byte(r) != MINTED_INPUT;
    read_varint(r); /* the height */
    for (uint64_t outputs = read_varint(r); outputs > 0 && !r->failed; outputs--) {
        read_varint(r); /* the amount */
        uint8_t kind = read_byte(r);
        r->failed |= kind != OUTPUT_TO_KEY && kind != OUTPUT_TO_TAGGED_KEY;
        skip(r, HASH + (kind == OUTPUT_TO_TAGGED_KEY));
    }
    uint64_t extra_size = read_varint(r);
    block->extra_at = r->at;
    skip(r, extra_size);
    block->extra_end = r->at;
    block->has_signatures = version >= 2;
    if (block->has_signatures)
        r->failed |= read_byte(r) != 0;
}

/* The tree's widest whole level is a power of two. Hashes beyond that pair up first, from the end.
 * Place 0 stands for the miner's hash and those above it, and nothing is made from it here. */
size_t block_branch(const uint8_t *others, size_t count, uint8_t branch[MAX_BRANCH][32]) {
    size_t width = count + 1, size = 0;
    uint8_t(*level)[HASH] = must_alloc(width, HASH);
    memcpy(level + 1, others, count * HASH);
    while (width > 1) {
        size_t next = 1;
        while (2 * next < width)
            next *= 2;
        size_t kept = 2 * next - width;
        if (kept == 0)
            memcpy(branch[size++], level[1], HASH);
        for (size_t i = MAX(kept, 1); i < next; i++)
            keccak256(level[2 * i - kept], 2 * HASH, level[i]);
        width = next;
    }
    free(level);
    return size;
}

void block_root(const uint8_t *branch, size_t branch_size, uint8_t hash[32]) {
    for (size_t i = 0; i < branch_size; i++) {
        uint8_t pair[2 * HASH];
        memcpy(pair, hash, HASH);
        memcpy(pair + HASH, branch + i * HASH, HASH);
        keccak256(pair, sizeof pair, hash);
    }
}

bool block_template_parse(block_template *block, error *err) {
    reader r = {block->bytes, .size = block->size};
    for (int i = 0; i < 3; i++) /* two versions and the time */
        read_varint(&r);
    if (r.at != BLOB_PARENT_AT)
        return FAIL(err, "has its nonce elsewhere than at byte %d", BLOB_NONCE_AT);
    skip(&r, HEADER_SIZE - BLOB_PARENT_AT);
    read_miner_transaction(&r, block);
    uint64_t others = read_varint(&r);
    size_t rest = r.size - r.at;
    if (r.failed || rest % HASH != 0 || rest / HASH != others)
        return FAIL(err, "is not laid out like one of Monero's");
    block->transaction_count = others + 1;
    block->branch_size = block_branch(r.bytes + r.at, others, block->branch);
    return true;
}

size_t block_template_size(const block_template *block) {
    return offsetof(block_template, bytes) + block->size;
}

static void hash_miner_transaction(const block_template *block, const uint8_t *reserved,
                                   uint8_t hash[HASH]) {
    uint8_t *copy = memcpy(must_alloc(block->extra_end, 1), block->bytes, block->extra_end);
    if (reserved)
        memcpy(copy + block->reserved_at, reserved, RESERVED_SIZE);
    keccak256(copy + HEADER_SIZE, block->extra_end - HEADER_SIZE, hash);
    free(copy);
    if (!block->has_signatures)
        return;
    uint8_t parts[3 * HASH] = {0};
    memcpy(parts, hash, HASH);
    keccak256(block->bytes + block->extra_end, 1, parts + HASH);
    keccak256(parts, sizeof parts, hash);
}

void block_template_blob(const block_template *block, const uint8_t *reserved, header *blob) {
    uint8_t bytes[MAX_BLOB_SIZE], *root = bytes + HEADER_SIZE;
    memcpy(bytes, block->bytes, HEADER_SIZE);
    hash_miner_transaction(block, reserved, root);
    block_root((const uint8_t *)block->branch, block->branch_size, root);
    size_t size = HEADER_SIZE + HASH + write_varint(root + HASH, block->transaction_count);
    error unreachable;
    blob_lay_out(NULL, bytes, size, blob, &unreachable);
}

void block_id(const header *blob, uint8_t id[32]) {
    uint8_t bytes[2 + HEADER_CAPACITY];
    size_t size = write_varint(bytes, blob->size);
    memcpy(bytes + size, blob->bytes, blob->size);
    keccak256(bytes, size + blob->size, id);
}
