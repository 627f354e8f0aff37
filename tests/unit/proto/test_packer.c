#include "tests/unit/support.h"

#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "proto/packer.h"
#include "proto/work.h"

enum { MOST = 20 };

typedef struct {
    Wire__Down down;
    Wire__Work work;
    Wire__Cancel cancels[MOST], *cancel_list[MOST];
    work_header headers[MOST];
    Wire__Header *header_list[MOST];
    Wire__Lease leases[MOST], *lease_list[MOST];
    uint8_t bytes[512];
} sample;

/* Of any length, 0 and the largest included. */
static uint64_t any_number(uint64_t *seed) {
    const uint64_t bits = random_below(seed, 66);
    const uint64_t all = random_below(seed, UINT64_MAX);
    return bits == 65 ? UINT64_MAX : bits == 0 ? 0 : all >> (64 - bits);
}

static void draw(sample *s, uint64_t *seed) {
    static const char *const texts[] = {"", "cpu0", "0000:03:00.0"};
    for (size_t i = 0; i < sizeof s->bytes; i++)
        s->bytes[i] = (uint8_t)random_below(seed, 256);
    work_begin(&s->down, &s->work, s->cancel_list, s->header_list, s->lease_list);
    for (uint64_t left = random_below(seed, MOST); left > 0; left--)
        work_add_cancel(&s->work, &s->cancels[left], any_number(seed), random_below(seed, 2));
    for (uint64_t left = random_below(seed, 3); left > 0; left--) {
        work_add_header(&s->work, &s->headers[left], texts[random_below(seed, 3)], s->bytes,
                        random_below(seed, sizeof s->bytes + 1));
        for (int i = 0; i < 2; i++)
            work_add_field(&s->headers[left], (uint16_t)any_number(seed),
                           (uint8_t)random_below(seed, 9), random_below(seed, 2));
    }
    for (uint64_t left = random_below(seed, MOST); left > 0; left--) {
        Wire__Lease *item = &s->leases[left];
        work_add_lease(&s->work, item, texts[random_below(seed, 3)], s->bytes + left);
        item->id = any_number(seed);
        item->header = (uint32_t)any_number(seed);
        item->first = any_number(seed);
        item->last = any_number(seed);
        item->lifetime_ms = (uint32_t)any_number(seed);
    }
}

static void assert_holds(zmq_msg_t *frame, const sample *s) {
    size_t size = 0;
    uint8_t *expected = message_pack(&s->down.base, &size);
    assert_int_equal(zmq_msg_size(frame), size);
    assert_memory_equal(zmq_msg_data(frame), expected, size);
    free(expected);
}

static void it_writes_what_protobuf_c_does_and_spares_open_frames(void **state) {
    (void)state;
    packer *p = packer_open();
    uint64_t seed = 5;
    for (int round = 0; round < 500; round++) {
        sample samples[2];
        zmq_msg_t frames[2];
        for (size_t i = 0; i < COUNT_OF(frames); i++) {
            draw(&samples[i], &seed);
            assert_true(packer_pack(p, &samples[i].work, &frames[i]));
        }
        for (size_t i = 0; i < COUNT_OF(frames); i++) {
            assert_holds(&frames[i], &samples[i]);
            zmq_msg_close(&frames[i]);
        }
    }
    packer_close(p);
}

/* A field that is added to one of these must be added to the packer, and to draw(). */
static void it_knows_every_field(void **state) {
    (void)state;
    assert_int_equal(wire__work__descriptor.n_fields, 3);
    assert_int_equal(wire__cancel__descriptor.n_fields, 2);
    assert_int_equal(wire__header__descriptor.n_fields, 3);
    assert_int_equal(wire__field__descriptor.n_fields, 3);
    assert_int_equal(wire__lease__descriptor.n_fields, 7);
}

static void one_open_frame_holds_its_room_until_it_is_closed(void **state) {
    (void)state;
    packer *p = packer_open();
    uint64_t seed = 6;
    sample s;
    do
        draw(&s, &seed);
    while (s.work.n_leases < MOST - 1);
    zmq_msg_t stuck, next;
    assert_true(packer_pack(p, &s.work, &stuck));
    size_t bytes = 0;
    while (packer_pack(p, &s.work, &next)) {
        bytes += zmq_msg_size(&next);
        assert_true(bytes <= 16 << 20);
        zmq_msg_close(&next);
    }
    assert_holds(&stuck, &s);
    zmq_msg_close(&stuck);
    assert_true(packer_pack(p, &s.work, &next));
    zmq_msg_close(&next);
    packer_close(p);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_writes_what_protobuf_c_does_and_spares_open_frames),
        cmocka_unit_test(it_knows_every_field),
        cmocka_unit_test(one_open_frame_holds_its_room_until_it_is_closed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
