#include "pow/autolykos2.h"

#include <sodium.h>

#include "common/memory.h"
#include "pow/words.h"

enum { DIGEST_SIZE = 32, PADDING_NUMBERS = 1024, SUMMED_ELEMENTS = 32 };

static const uint32_t FIRST_ELEMENTS = 1 << 26;
static const uint32_t FIRST_GROWTH = 614400, GROWTH_INTERVAL = 51200, LAST_GROWTH = 4198400;
/* The toy grows and shrinks again every few blocks, so that tests meet a change of size. */
static const uint32_t TOY_ELEMENTS = 4093, TOY_INTERVAL = 4;

static uint32_t grown(uint32_t elements) {
    return elements / 100 * 105;
}

static uint32_t elements_at(const algorithm *alg, uint32_t height) {
    if (alg->variant == AUTOLYKOS2_TOY)
        return height / TOY_INTERVAL % 2 ? grown(TOY_ELEMENTS) : TOY_ELEMENTS;
    uint32_t elements = FIRST_ELEMENTS;
    for (uint32_t at = FIRST_GROWTH; at <= MIN(height, LAST_GROWTH); at += GROWTH_INTERVAL)
        elements = grown(elements);
    return elements;
}

static epoch epoch_at(const algorithm *alg, uint32_t height) {
    return (epoch){.number = height,
                   .first_height = height,
                   .last_height = height,
                   .rows = elements_at(alg, height),
                   .row_size = AUTOLYKOS2_ELEMENT_SIZE};
}

static void blake2b256(const uint8_t *bytes, size_t size, uint8_t digest[DIGEST_SIZE]) {
    crypto_generichash_blake2b(digest, DIGEST_SIZE, bytes, size, NULL, 0);
}

void autolykos2_element(uint32_t height, uint32_t index, uint8_t element[AUTOLYKOS2_ELEMENT_SIZE]) {
    uint8_t input[8 + 8 * PADDING_NUMBERS];
    store_be32(input, index);
    store_be32(input + 4, height);
    for (size_t i = 0; i < PADDING_NUMBERS; i++)
        store_be64(input + 8 + 8 * i, i);
    blake2b256(input, sizeof input, element);
    element[0] = 0;
}

static void add_element(uint8_t *sum, const uint8_t *element) {
    unsigned carry = 0;
    for (size_t i = AUTOLYKOS2_ELEMENT_SIZE; i-- > 0; carry >>= 8) {
        carry += sum[i] + element[i];
        sum[i] = (uint8_t)carry;
    }
}

static void hash(const algorithm *alg, const dataset_input *in, checked *out) {
    const uint32_t elements = elements_at(alg, in->height);
    uint8_t input[AUTOLYKOS2_ELEMENT_SIZE + DATASET_HEADER_SIZE];
    uint8_t *message = input + AUTOLYKOS2_ELEMENT_SIZE;
    memcpy(message, in->header_hash, HEADER_HASH_SIZE);
    store_be64(message + HEADER_HASH_SIZE, in->nonce);

    uint8_t first[DIGEST_SIZE];
    blake2b256(message, DATASET_HEADER_SIZE, first);
    autolykos2_element(in->height, (uint32_t)(load_be64(first + 24) % elements), input);

    /* Each index is four bytes of this digest, and the last ones wrap round to its start. */
    uint8_t indices[DIGEST_SIZE + 3];
    blake2b256(input + 1, sizeof input - 1, indices);
    memcpy(indices + DIGEST_SIZE, indices, 3);

    uint8_t sum[AUTOLYKOS2_ELEMENT_SIZE] = {0};
    for (size_t i = 0; i < SUMMED_ELEMENTS; i++) {
        uint8_t element[AUTOLYKOS2_ELEMENT_SIZE];
        autolykos2_element(in->height, load_be32(indices + i) % elements, element);
        add_element(sum, element);
    }
    blake2b256(sum, sizeof sum, out->digest);
}

/* Ergo reaches the last height in about 2083, long after its table stops growing. */
static const dataset_rules rules = {.max_height = (1 << 24) - 1,
                                    .typical_height = 1945600,
                                    .block_seconds = 120,
                                    .epoch_at = epoch_at,
                                    .hash = hash};

#define AUTOLYKOS2_ALGORITHM(text, number)                                                         \
    {                                                                                              \
        .name = (text), .family = "autolykos2", .unit = "H", .variant = (number),                  \
        .work_per_solution = 1, .header_size = DATASET_HEADER_SIZE, .fast_gpu_rate = 900e6,        \
        .dataset = &rules, .lay_out = epoch_lay_out                                                \
    }

const algorithm autolykos2_algorithms[] = {
    AUTOLYKOS2_ALGORITHM("autolykos2", AUTOLYKOS2),
    AUTOLYKOS2_ALGORITHM("autolykos2-toy", AUTOLYKOS2_TOY),
};
