#include "pow/cuckoo.h"

#include <sodium.h>
#include <string.h>
#include <strings.h>

#include "pow/hashes/siphash.h"
#include "pow/words.h"

enum { SIDES = 2, BLOCK_EDGES = 64, NONCE_SIZE = 8, GRIN_PRE_POW_SIZE = 238 };

static sip_state sip_start(const cuckoo_keys *keys) {
    return (sip_state){keys->words[0], keys->words[1], keys->words[2], keys->words[3]};
}

static uint32_t cuckatoo_end(const cuckoo_keys *keys, uint32_t edge, unsigned side) {
    sip_state s = sip_start(keys);
    return (uint32_t)sip_step(&s, 2 * (uint64_t)edge + side);
}

/* The U end in the low half, and the V end in the high half. */
static uint64_t cuckaroo_ends(const cuckoo_keys *keys, uint32_t edge) {
    sip_state s = sip_start(keys);
    uint32_t first = edge - edge % BLOCK_EDGES;
    uint64_t own = 0;
    for (uint32_t i = first; i < first + BLOCK_EDGES - 1; i++) {
        uint64_t output = sip_step(&s, i);
        if (i == edge)
            own = output;
    }
    return own ^ sip_step(&s, first + BLOCK_EDGES - 1);
}

/* Finds the one edge that meets `edge`, given every edge's node on one side. */
static verify_result find_partner(cuckoo_kind kind, const uint32_t *nodes, int edge, int *partner) {
    uint32_t twin_bit = kind == CUCKATOO;
    *partner = -1;
    for (int other = 0; other < CUCKOO_CYCLE; other++) {
        if (other == edge || (nodes[other] | twin_bit) != (nodes[edge] | twin_bit))
            continue;
        if (*partner >= 0)
            return VERIFY_BRANCH;
        *partner = other;
    }
    return *partner >= 0 && nodes[*partner] == (nodes[edge] ^ twin_bit) ? VERIFY_OK
                                                                        : VERIFY_DEAD_END;
}

static verify_result verify(const algorithm *alg, const uint8_t *input, size_t size,
                            const uint32_t *proof, void *scratch, checked *out) {
    (void)scratch;
    cuckoo_kind kind = cuckoo_kind_of(alg);
    cuckoo_keys keys = cuckoo_derive_keys(input, size);
    uint32_t mask = UINT32_MAX >> (32 - alg->variant);
    uint32_t nodes[SIDES][CUCKOO_CYCLE];
    for (int i = 0; i < CUCKOO_CYCLE; i++) {
        if (proof[i] > mask)
            return VERIFY_EDGE_TOO_LARGE;
        if (i > 0 && proof[i] <= proof[i - 1])
            return VERIFY_NOT_ASCENDING;
        uint64_t ends = kind == CUCKAROO ? cuckaroo_ends(&keys, proof[i])
                                         : (uint64_t)cuckatoo_end(&keys, proof[i], 1) << 32 |
                                               cuckatoo_end(&keys, proof[i], 0);
        nodes[0][i] = (uint32_t)ends & mask;
        nodes[1][i] = (uint32_t)(ends >> 32) & mask;
    }

    /* Partners are mutual and unique, so the walk returns to edge 0 within 42 steps. */
    int edge = 0;
    int steps = 0;
    do {
        verify_result result = find_partner(kind, nodes[steps++ % SIDES], edge, &edge);
        if (result != VERIFY_OK)
            return result;
    } while (edge != 0);
    if (steps != CUCKOO_CYCLE)
        return VERIFY_SHORT_CYCLE;
    cuckoo_score(alg->variant, proof, out);
    return VERIFY_OK;
}

static u256 claimed_score(const algorithm *alg, const uint32_t *proof) {
    checked claim;
    cuckoo_score(alg->variant, proof, &claim);
    return claim.score;
}

/* Grin puts the big-endian nonce after the given bytes, and Tari before them. */
static bool lay_out(const char *layout, const uint8_t *bytes, size_t size, header *out,
                    error *err) {
    bool tari = layout && strcasecmp(layout, "tari") == 0;
    if (layout && !tari && strcasecmp(layout, "grin") != 0)
        return FAIL(err, "unknown layout \"%s\"; it must be grin or tari", layout);
    if (size > HEADER_CAPACITY - NONCE_SIZE)
        return FAIL(err, "the header has %zu bytes, and at most %d fit beside the nonce", size,
                    HEADER_CAPACITY - NONCE_SIZE);
    *out = (header){
        .size = (uint16_t)(size + NONCE_SIZE),
        .nonce = {{.offset = tari ? 0 : (uint16_t)size, .width = NONCE_SIZE, .big_endian = true}},
    };
    memcpy(out->bytes + (tari ? NONCE_SIZE : 0), bytes, size);
    return true;
}

cuckoo_kind cuckoo_kind_of(const algorithm *alg) {
    return alg == &cuckatoo_algorithms[alg->variant - CUCKOO_MIN_BITS] ? CUCKATOO : CUCKAROO;
}

cuckoo_keys cuckoo_derive_keys(const uint8_t *input, size_t size) {
    uint8_t digest[sizeof(cuckoo_keys)];
    crypto_generichash_blake2b(digest, sizeof digest, input, size, NULL, 0);
    cuckoo_keys keys = {0};
    for (size_t i = 0; i < sizeof digest; i++)
        keys.words[i / 8] |= (uint64_t)digest[i] << i % 8 * 8;
    return keys;
}

void cuckoo_score(unsigned edge_bits, const uint32_t proof[CUCKOO_CYCLE], checked *out) {
    uint8_t packed[CUCKOO_CYCLE * sizeof *proof] = {0};
    size_t size = 0;
    uint64_t waiting = 0;
    unsigned waiting_bits = 0;
    for (int i = 0; i < CUCKOO_CYCLE; i++) {
        waiting |= (uint64_t)proof[i] << waiting_bits;
        for (waiting_bits += edge_bits; waiting_bits >= 8; waiting_bits -= 8, waiting >>= 8)
            packed[size++] = (uint8_t)waiting;
    }
    if (waiting_bits > 0)
        packed[size++] = (uint8_t)waiting;
    crypto_generichash_blake2b(out->digest, sizeof out->digest, packed, size, NULL, 0);
    memcpy(out->score.bytes, out->digest, sizeof out->digest);
}

/* A graph holds 1/42 of a 42-cycle on average, whatever its size. */
#define CUCKOO(prefix, bits)                                                                       \
    {                                                                                              \
        .name = #prefix #bits, .family = "cuckoo", .unit = "graphs", .variant = (bits),            \
        .proof_size = CUCKOO_CYCLE, .work_per_solution = CUCKOO_CYCLE,                             \
        .header_size = GRIN_PRE_POW_SIZE, .verify = verify, .claimed_score = claimed_score,        \
        .lay_out = lay_out                                                                         \
    }

const algorithm cuckatoo_algorithms[] = {
    CUCKOO(cuckatoo, 15), CUCKOO(cuckatoo, 16), CUCKOO(cuckatoo, 17), CUCKOO(cuckatoo, 18),
    CUCKOO(cuckatoo, 19), CUCKOO(cuckatoo, 20), CUCKOO(cuckatoo, 21), CUCKOO(cuckatoo, 22),
    CUCKOO(cuckatoo, 23), CUCKOO(cuckatoo, 24), CUCKOO(cuckatoo, 25), CUCKOO(cuckatoo, 26),
    CUCKOO(cuckatoo, 27), CUCKOO(cuckatoo, 28), CUCKOO(cuckatoo, 29), CUCKOO(cuckatoo, 30),
    CUCKOO(cuckatoo, 31), CUCKOO(cuckatoo, 32),
};

const algorithm cuckaroo_algorithms[] = {
    CUCKOO(cuckaroo, 15), CUCKOO(cuckaroo, 16), CUCKOO(cuckaroo, 17), CUCKOO(cuckaroo, 18),
    CUCKOO(cuckaroo, 19), CUCKOO(cuckaroo, 20), CUCKOO(cuckaroo, 21), CUCKOO(cuckaroo, 22),
    CUCKOO(cuckaroo, 23), CUCKOO(cuckaroo, 24), CUCKOO(cuckaroo, 25), CUCKOO(cuckaroo, 26),
    CUCKOO(cuckaroo, 27), CUCKOO(cuckaroo, 28), CUCKOO(cuckaroo, 29),
};
