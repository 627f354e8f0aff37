/* A CryptoNote block, and the hashing blob that stands for it:
 *
 *   block   header, the miner's transaction, a count, the other transactions' hashes
 *   blob    header, the root of a tree of all transactions' hashes, their count
 *
 * Bytes that the daemon reserves in the miner's transaction give each of their values a blob. */
#pragma once

#include "pow/blob.h"

enum { RESERVED_SIZE = 16, MAX_TEMPLATE = 32 * 1024, MAX_BRANCH = 16 };

/* Holds no pointer. Only the first block_template_size() bytes of it are in use. */
typedef struct {
    size_t size;
    size_t extra_at, extra_end; /* in `bytes`; the extra field ends the transaction's prefix */
    bool has_signatures;        /* an empty part for them follows the prefix */
    size_t transaction_count;
    uint8_t branch[MAX_BRANCH][32]; /* what the miner's hash meets on its way to the root */
    size_t branch_size;
    size_t reserved_at; /* for the caller to set */
    uint8_t bytes[MAX_TEMPLATE];
} block_template;

/* Fills in the rest from `bytes` and `size`. */
bool block_template_parse(block_template *block, error *err);

size_t block_template_size(const block_template *block);

/* With `reserved` in place of the reserved bytes, unless it is NULL. */
void block_template_blob(const block_template *block, const uint8_t *reserved, header *blob);

void block_id(const header *blob, uint8_t id[32]);

/* The root for a first hash and `count` others, of at most MAX_TEMPLATE bytes in all, is
 * block_root() of the branch that block_branch() makes from the others. */
size_t block_branch(const uint8_t *others, size_t count, uint8_t branch[MAX_BRANCH][32]);
void block_root(const uint8_t *branch, size_t branch_size, uint8_t hash[32]);
