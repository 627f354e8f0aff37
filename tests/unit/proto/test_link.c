/* A listener and its peers, over real sockets on loopback. */
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <zmq.h>

#include "common/clock.h"
#include "common/memory.h"
#include "common/text.h"
#include "proto/zmq/dialer.h"
#include "proto/zmq/listener.h"
#include "tests/unit/support.h"

typedef struct {
    uv_loop_t loop;
    uv_timer_t tick;
    listener *listener;
    dialer *dialer;
    dialer_keys keys;
    peer sender;
    size_t solutions, acks, refusals, endings;
    char why[256];
} farm;

/* Runs the loop until the condition holds. */
#define WAIT_FOR(f, condition)                                                                     \
    for (instant end = clock_now() + 60 * SECOND; !(condition); uv_run(&(f)->loop, UV_RUN_ONCE))   \
    assert_true(clock_now() < end)

static send_result acknowledge(farm *f, uint64_t number, size_t times) {
    uint64_t numbers[WIRE_MAX_ACKS];
    for (size_t i = 0; i < times; i++)
        numbers[i] = number;
    Wire__Ack ack = WIRE__ACK__INIT;
    ack.n_numbers = times;
    ack.numbers = numbers;
    Wire__Down down = WIRE__DOWN__INIT;
    down.body_case = WIRE__DOWN__BODY_ACK;
    down.ack = &ack;
    return listener_send(f->listener, &f->sender.route, &down);
}

static void on_up(void *context, const peer *from, const Wire__Up *message) {
    farm *f = context;
    f->sender = *from;
    assert_int_equal(message->solution->number, ++f->solutions);
    assert_int_equal(acknowledge(f, message->solution->number, 1), SEND_DONE);
}

static void on_down(void *context, const Wire__Down *message) {
    farm *f = context;
    assert_int_equal(message->ack->numbers[0], ++f->acks);
}

static void on_malformed_down(void *context, const char *why) {
    farm *f = context;
    f->refusals++;
    text_copy(f->why, sizeof f->why, why);
}

static void on_malformed_up(void *context, const peer *from, const char *why) {
    ((farm *)context)->sender = *from;
    on_malformed_down(context, why);
}

static void on_cut_off(void *context, const char *address, const char *why) {
    (void)context;
    fail_msg("%s was cut off: it %s", address, why);
}

static void on_ended(void *context, const char *why) {
    farm *f = context;
    f->endings++;
    text_copy(f->why, sizeof f->why, why);
    dialer_close(&f->dialer);
}

static void on_tick(uv_timer_t *tick) {
    (void)tick;
}

static int set_up(void **state) {
    farm *f = *state = must_alloc(1, sizeof *f);
    uint8_t secret[WIRE_KEY_SIZE];
    crypto_box_keypair(f->keys.farm_key, secret);
    crypto_box_keypair(f->keys.public_key, f->keys.secret_key);
    uv_loop_init(&f->loop);
    uv_timer_init(&f->loop, &f->tick);
    uv_timer_start(&f->tick, on_tick, 20, 20);
    error err;
    listener_events events = {on_up, on_malformed_up, on_cut_off, f};
    f->listener = listener_open(&f->loop, "tcp://127.0.0.1:0", secret, &events, &err);
    return f->listener ? 0 : -1;
}

static int tear_down(void **state) {
    farm *f = *state;
    dialer_close(&f->dialer);
    listener_close(&f->listener);
    uv_close((uv_handle_t *)&f->tick, NULL);
    uv_run(&f->loop, UV_RUN_DEFAULT);
    int status = uv_loop_close(&f->loop);
    free(f);
    return status;
}

static void dial(farm *f, const char *address) {
    error err;
    dialer_events events = {on_down, on_malformed_down, on_ended, f};
    f->dialer = dialer_open(&f->loop, address, &f->keys, &events, &err);
    assert_non_null(f->dialer);
}

static void send_solution(farm *f, uint64_t number) {
    Wire__Solution found = WIRE__SOLUTION__INIT;
    found.number = number;
    found.device = "cpu0";
    found.algorithm = "cuckatoo15";
    Wire__Up up = WIRE__UP__INIT;
    up.body_case = WIRE__UP__BODY_SOLUTION;
    up.solution = &found;
    assert_true(dialer_send(f->dialer, &up));
}

/* A peer that the loop does not read for. */
static void *dial_bare(farm *f, void *zmq_context) {
    void *socket = zmq_socket(zmq_context, ZMQ_DEALER);
    int one = 1;
    zmq_setsockopt(socket, ZMQ_LINGER, &one, sizeof one);
    zmq_setsockopt(socket, ZMQ_RCVHWM, &one, sizeof one);
    zmq_setsockopt(socket, ZMQ_CURVE_SERVERKEY, f->keys.farm_key, WIRE_KEY_SIZE);
    zmq_setsockopt(socket, ZMQ_CURVE_PUBLICKEY, f->keys.public_key, WIRE_KEY_SIZE);
    zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, f->keys.secret_key, WIRE_KEY_SIZE);
    assert_int_equal(zmq_connect(socket, listener_address(f->listener)), 0);
    return socket;
}

static void a_burst_arrives_in_order_under_the_senders_key(void **state) {
    farm *f = *state;
    dial(f, listener_address(f->listener));
    for (uint64_t number = 1; number <= 900; number++)
        send_solution(f, number);
    WAIT_FOR(f, f->acks == 900);
    assert_memory_equal(f->sender.key, f->keys.public_key, WIRE_KEY_SIZE);
    assert_string_equal(f->sender.address, "127.0.0.1");
}

static void malformed_messages_are_named_and_the_link_goes_on(void **state) {
    farm *f = *state;
    dial(f, listener_address(f->listener));
    send_solution(f, 0);
    send_solution(f, 1);
    WAIT_FOR(f, f->acks == 1);
    assert_int_equal(f->refusals, 1);
    assert_contains(f->why, "Solution.number");
}

static void a_message_of_several_frames_is_refused_once(void **state) {
    farm *f = *state;
    void *zmq_context = zmq_ctx_new();
    void *socket = dial_bare(f, zmq_context);
    for (int i = 0; i < 600; i++)
        zmq_send(socket, "x", 1, ZMQ_SNDMORE);
    zmq_send(socket, "x", 1, 0);
    WAIT_FOR(f, f->refusals == 1);
    assert_contains(f->why, "more than one frame");
    dial(f, listener_address(f->listener));
    send_solution(f, 1);
    WAIT_FOR(f, f->acks == 1);
    assert_int_equal(f->refusals, 1);
    zmq_close(socket);
    zmq_ctx_term(zmq_context);
}

static void sending_says_when_a_peer_is_full_and_when_it_is_gone(void **state) {
    farm *f = *state;
    void *zmq_context = zmq_ctx_new();
    void *socket = dial_bare(f, zmq_context);
    zmq_send(socket, "", 0, 0);
    WAIT_FOR(f, f->refusals == 1);
    send_result result = SEND_DONE;
    for (int sent = 0; sent < 20000 && result == SEND_DONE; sent++)
        result = acknowledge(f, 1, WIRE_MAX_ACKS);
    assert_int_equal(result, SEND_PEER_FULL);
    zmq_close(socket);
    zmq_ctx_term(zmq_context);
    WAIT_FOR(f, acknowledge(f, 1, 1) == SEND_PEER_GONE);
}

static void another_farms_key_fails_the_handshake(void **state) {
    farm *f = *state;
    memcpy(f->keys.farm_key, f->keys.public_key, WIRE_KEY_SIZE);
    dial(f, listener_address(f->listener));
    send_solution(f, 1);
    WAIT_FOR(f, f->endings == 1);
    assert_contains(f->why, "another farm's");
    assert_int_equal(f->solutions, 0);
}

static void a_dialer_hears_of_a_closed_and_of_a_refused_connection(void **state) {
    farm *f = *state;
    char *address = must_copy(listener_address(f->listener));
    dial(f, address);
    send_solution(f, 1);
    WAIT_FOR(f, f->acks == 1);
    listener_close(&f->listener);
    WAIT_FOR(f, f->endings == 1);
    assert_contains(f->why, "connection closed");
    dial(f, address);
    WAIT_FOR(f, f->endings == 2);
    assert_contains(f->why, "nothing listens");
    free(address);
}

static void a_port_in_use_is_named(void **state) {
    farm *f = *state;
    error err;
    listener_events events = {0};
    const char *address = listener_address(f->listener);
    assert_null(listener_open(&f->loop, address, f->keys.secret_key, &events, &err));
    assert_contains(err.text, address);
    assert_contains(err.text, "in use");
}

#define LINK_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        LINK_TEST(a_burst_arrives_in_order_under_the_senders_key),
        LINK_TEST(malformed_messages_are_named_and_the_link_goes_on),
        LINK_TEST(a_message_of_several_frames_is_refused_once),
        LINK_TEST(sending_says_when_a_peer_is_full_and_when_it_is_gone),
        LINK_TEST(another_farms_key_fails_the_handshake),
        LINK_TEST(a_dialer_hears_of_a_closed_and_of_a_refused_connection),
        LINK_TEST(a_port_in_use_is_named),
    };
    return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
