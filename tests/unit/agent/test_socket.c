#include "tests/unit/support.h"

#include <sys/socket.h>
#include <unistd.h>

#include "agent/ipc/socket.h"

static ipc_socket *open_pair(int *other_end) {
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    *other_end = ends[1];
    return ipc_open(ends[0]);
}

static void a_message_may_arrive_a_byte_at_a_time(void **state) {
    (void)state;
    int other = -1;
    ipc_socket *c = open_pair(&other);
    const uint8_t frame[] = {3, 0, 0, 0, 'a', 'b', 'c'};
    const uint8_t *bytes = NULL;
    size_t size = 0;
    for (size_t i = 0; i < sizeof frame; i++) {
        assert_int_equal(ipc_receive(c, &bytes, &size), IPC_EMPTY);
        assert_int_equal(write(other, &frame[i], 1), 1);
    }
    close(other);
    assert_int_equal(ipc_receive(c, &bytes, &size), IPC_MESSAGE);
    assert_int_equal(size, 3);
    assert_memory_equal(bytes, "abc", 3);
    assert_int_equal(ipc_receive(c, &bytes, &size), IPC_ENDED);
    ipc_close(&c);
}

static void a_peer_that_lies_or_stops_reading_holds_nothing_up(void **state) {
    (void)state;
    int other = -1;
    ipc_socket *c = open_pair(&other);
    assert_int_equal(write(other, "\xff\xff\xff\xff", 4), 4);
    const uint8_t *bytes = NULL;
    size_t size = 0;
    assert_int_equal(ipc_receive(c, &bytes, &size), IPC_ENDED);
    Wire__Want want = WIRE__WANT__INIT;
    size_t sent = 0;
    while (ipc_send(c, &UP_MESSAGE(WANT, want, &want).base, false))
        sent++;
    assert_true(sent > 0);
    close(other);
    assert_false(ipc_send(c, &UP_MESSAGE(WANT, want, &want).base, true));
    ipc_close(&c);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_message_may_arrive_a_byte_at_a_time),
        cmocka_unit_test(a_peer_that_lies_or_stops_reading_holds_nothing_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
