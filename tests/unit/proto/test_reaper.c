/* A reaper and plain connections on loopback, with its ticks in the test's hand. */
#include <arpa/inet.h>
#include <poll.h>
#include <unistd.h>

#include "common/text.h"
#include "proto/zmq/reaper.h"
#include "tests/unit/support.h"

typedef struct {
    int listening;
    struct sockaddr_storage address;
} http_listener;

typedef struct {
    int ours, theirs;
} guest;

typedef struct {
    size_t count;
    char why[128];
} reports;

static http_listener open_listener(void) {
    http_listener d = {.listening = socket(AF_INET, SOCK_STREAM, 0)};
    struct sockaddr_in any_port = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    assert_int_equal(bind(d.listening, (struct sockaddr *)&any_port, sizeof any_port), 0);
    assert_int_equal(listen(d.listening, 8), 0);
    getsockname(d.listening, (struct sockaddr *)&d.address, &(socklen_t){sizeof d.address});
    return d;
}

static guest arrive(const http_listener *d) {
    int theirs = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(theirs, (const struct sockaddr *)&d->address, sizeof d->address), 0);
    return (guest){accept(d->listening, NULL, NULL), theirs};
}

static void leave(guest g) {
    close(g.ours);
    close(g.theirs);
}

static bool is_open(guest g) {
    struct pollfd state = {.fd = g.ours, .events = POLLRDHUP};
    return poll(&state, 1, 0) == 0;
}

static void note(void *context, const char *address, const char *why) {
    reports *seen = context;
    assert_string_equal(address, "127.0.0.1");
    seen->count++;
    text_copy(seen->why, sizeof seen->why, why);
}

static void wait_ticks(reaper *p, int count) {
    while (count-- > 0)
        reaper_tick(p);
}

static void only_a_guest_without_a_session_is_shown_out(void **state) {
    (void)state;
    http_listener home = open_listener(), other = open_listener();
    reports seen = {0};
    reaper *p = reaper_open(&home.address, note, &seen, &(error){0});
    guest idle = arrive(&home), member = arrive(&home), neighbour = arrive(&other);
    guest brief = arrive(&home);
    wait_ticks(p, REAPER_IDLE_TICKS - 60);
    reaper_note_session(p, member.ours);
    leave(brief);
    guest heir = arrive(&home);
    assert_int_equal(heir.ours + heir.theirs, brief.ours + brief.theirs);
    wait_ticks(p, 59);
    assert_true(is_open(idle) && seen.count == 0);

    wait_ticks(p, 110);
    assert_true(!is_open(idle) && seen.count == 1);
    assert_contains(seen.why, "no session");
    assert_true(is_open(member) && is_open(heir) && is_open(neighbour));
    wait_ticks(p, REAPER_IDLE_TICKS);
    assert_true(seen.count == 3 && is_open(neighbour));
    reaper_close(&p);
}

/* Reads it all, as ZeroMQ does. */
static void carry(guest g, size_t size) {
    static char part[4096];
    for (size_t done = 0; done < size; done += sizeof part) {
        assert_int_equal(send(g.theirs, part, sizeof part, 0), sizeof part);
        assert_int_equal(recv(g.ours, part, sizeof part, MSG_WAITALL), sizeof part);
    }
}

static void bytes_count_against_a_guest_until_they_are_passed_on(void **state) {
    (void)state;
    http_listener home = open_listener();
    reports seen = {0};
    reaper *p = reaper_open(&home.address, note, &seen, &(error){0});
    guest g = arrive(&home);
    for (int i = 0; i < 3; i++) {
        carry(g, REAPER_MAX_HELD);
        reaper_count(p, g.ours, 2 * REAPER_MAX_HELD); /* no credit is kept for later */
        wait_ticks(p, 50);
    }
    carry(g, REAPER_MAX_HELD);
    wait_ticks(p, 50);
    assert_true(is_open(g));
    carry(g, REAPER_MAX_HELD);
    for (int i = 0; i < 100; i++) { /* a queue that moves */
        reaper_count(p, g.ours, 1);
        reaper_tick(p);
    }
    assert_true(is_open(g));
    wait_ticks(p, 100);
    assert_true(!is_open(g) && seen.count == 1);
    assert_contains(seen.why, "1 MiB");
    reaper_close(&p);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_guest_without_a_session_is_shown_out),
        cmocka_unit_test(bytes_count_against_a_guest_until_they_are_passed_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
