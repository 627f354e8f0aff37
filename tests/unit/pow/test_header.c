#include "tests/unit/support.h"

#include <string.h>

#include "common/memory.h"
#include "pow/header.h"

static void the_low_bytes_go_in_the_first_field(void **state) {
    (void)state;
    header hdr = {.size = 8, .nonce = {{5, 3, false}, {1, 2, true}}};
    header_set_nonce(&hdr, 0x0102030405);
    assert_memory_equal(hdr.bytes, "\0\1\2\0\0\5\4\3", 8);
    assert_int_equal(header_nonce_bits(&hdr), 40);
    assert_int_equal(header_last_nonce(&hdr), 0xffffffffff);
}

static field random_field(uint64_t *seed) {
    return (field){(uint16_t)random_below(seed, 20), (uint8_t)random_below(seed, 10),
                   random_below(seed, 2)};
}

/* Counts how many fields claim each byte, and judges soundness from that. */
static bool claim_bytes(const header *hdr, int claims[HEADER_CAPACITY]) {
    bool sound = hdr->nonce[0].width > 0 && hdr->nonce[0].width + hdr->nonce[1].width <= 8;
    for (const field *f = hdr->nonce; f < hdr->nonce + 2; f++) {
        sound &= f->offset + f->width <= hdr->size;
        for (int i = 0; i < f->width; i++)
            sound &= ++claims[f->offset + i] == 1;
    }
    return sound;
}

static void any_sound_nonce_reads_back_and_touches_nothing_else(void **state) {
    (void)state;
    uint64_t seed = 6;
    int sound = 0;
    for (int i = 0; i < 20000; i++) {
        header hdr = {.size = (uint16_t)random_below(&seed, 30)};
        for (size_t f = 0; f < COUNT_OF(hdr.nonce); f++)
            hdr.nonce[f] = random_field(&seed);
        int claims[HEADER_CAPACITY] = {0};
        assert_int_equal(header_is_sound(&hdr), claim_bytes(&hdr, claims));
        if (!header_is_sound(&hdr))
            continue;
        sound++;
        memset(hdr.bytes, 0x5a, sizeof hdr.bytes);
        uint64_t nonce = random_next(&seed) & header_last_nonce(&hdr);
        header_set_nonce(&hdr, nonce);
        assert_int_equal(header_get_nonce(&hdr), nonce);
        header_set_nonce(&hdr, header_last_nonce(&hdr));
        for (int at = 0; at < 40; at++)
            assert_int_equal(hdr.bytes[at], claims[at] ? 0xff : 0x5a);
    }
    assert_true(sound > 1000);
}

static void the_largest_values_do_not_wrap(void **state) {
    (void)state;
    assert_true(header_is_sound(&(header){.size = HEADER_CAPACITY, .nonce = {{504, 8, true}}}));
    assert_false(header_is_sound(&(header){.size = HEADER_CAPACITY + 1, .nonce = {{0, 8, true}}}));
    assert_false(header_is_sound(&(header){.size = 16, .nonce = {{UINT16_MAX, 8, true}}}));
    assert_false(
        header_is_sound(&(header){.size = 512, .nonce = {{0, 255, true}, {300, 2, true}}}));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_low_bytes_go_in_the_first_field),
        cmocka_unit_test(any_sound_nonce_reads_back_and_touches_nothing_else),
        cmocka_unit_test(the_largest_values_do_not_wrap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
