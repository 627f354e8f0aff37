#include "tests/unit/support.h"

#include <sys/socket.h>
#include <unistd.h>

#include "agent/channel.h"

static channel *open_pair(int *other_end) {
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    *other_end = ends[1];
    return channel_open(ends[0]);
}

static void a_message_may_arrive_a_byte_at_a_time(void **state) {
    (void)state;
    int other = -1;
    channel *c = open_pair(&other);
    const uint8_t frame[] = {3, 0, 0, 0, 'a', 'b', 'c'};
    const uint8_t *bytes = NULL;
    size_t size = 0;
    for (size_t i = 0; i < sizeof frame; i++) {
        assert_int_equal(channel_receive(c, &bytes, &size), CHANNEL_EMPTY);
        assert_int_equal(write(other, &frame[i], 1), 1);
    }
    close(other);
    assert_int_equal(channel_receive(c, &bytes, &size), CHANNEL_MESSAGE);
    assert_int_equal(size, 3);
    assert_memory_equal(bytes, "abc", 3);
    assert_int_equal(channel_receive(c, &bytes, &size), CHANNEL_ENDED);
    channel_close(&c);
}

static void a_peer_that_lies_or_stops_reading_holds_nothing_up(void **state) {
    (void)state;
    int other = -1;
    channel *c = open_pair(&other);
    assert_int_equal(write(other, "\xff\xff\xff\xff", 4), 4);
    const uint8_t *bytes = NULL;
    size_t size = 0;
    assert_int_equal(channel_receive(c, &bytes, &size), CHANNEL_ENDED);
    Wire__Want want = WIRE__WANT__INIT;
    size_t sent = 0;
    while (channel_send(c, &UP_MESSAGE(WANT, want, &want).base, false))
        sent++;
    assert_true(sent > 0);
    close(other);
    assert_false(channel_send(c, &UP_MESSAGE(WANT, want, &want).base, true));
    channel_close(&c);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_message_may_arrive_a_byte_at_a_time),
        cmocka_unit_test(a_peer_that_lies_or_stops_reading_holds_nothing_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
