#include "proto/zmq/dialer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "proto/zmq/pump.h"

enum {
    RECEIVE_QUEUE = 16,
    SEND_QUEUE = 1024,
    HANDSHAKE_FAILED = ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL | ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL |
                       ZMQ_EVENT_HANDSHAKE_FAILED_AUTH,
    WATCHED_EVENTS = ZMQ_EVENT_CLOSED | ZMQ_EVENT_DISCONNECTED | HANDSHAKE_FAILED,
};

struct dialer {
    void *zmq_context;
    pump *dealer;
    dialer_events events;
    bool skipping; /* the rest of a message that has several frames */
};

static void read_dealer(void *context, zmq_msg_t *frame) {
    dialer *d = context;
    bool skipped = d->skipping;
    d->skipping = zmq_msg_more(frame);
    if (skipped)
        return;
    if (d->skipping) {
        d->events.malformed(d->events.context, "the message has more than one frame");
        return;
    }
    error err;
    Wire__Down *message = message_unpack_down(zmq_msg_data(frame), zmq_msg_size(frame), &err);
    if (!message) {
        d->events.malformed(d->events.context, err.text);
        return;
    }
    d->events.received(d->events.context, message);
    message_free(&message->base);
}

static void on_event(void *context, int event, int value) {
    (void)value;
    dialer *d = context;
    const char *why = "the connection closed";
    if (event == ZMQ_EVENT_CLOSED)
        why = "cannot connect: nothing listens there, or there is no route to it";
    else if (event & HANDSHAKE_FAILED)
        why = "the handshake failed: the join token is another farm's, or that port is not a "
              "controller's \"listen\" port";
    d->events.ended(d->events.context, why);
}

static bool configure(dialer *d, const dialer_keys *keys, bool ipv6) {
    void *socket = pump_socket(d->dealer);
    return zmq_setsockopt(socket, ZMQ_CURVE_SERVERKEY, keys->farm_key, WIRE_KEY_SIZE) == 0 &&
           zmq_setsockopt(socket, ZMQ_CURVE_PUBLICKEY, keys->public_key, WIRE_KEY_SIZE) == 0 &&
           zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, keys->secret_key, WIRE_KEY_SIZE) == 0 &&
           pump_set(d->dealer, ZMQ_RECONNECT_IVL, -1) && pump_set(d->dealer, ZMQ_IPV6, ipv6) &&
           pump_set(d->dealer, ZMQ_RCVHWM, RECEIVE_QUEUE) &&
           pump_set(d->dealer, ZMQ_SNDHWM, SEND_QUEUE);
}

static bool start(dialer *d, uv_loop_t *loop, const char *address, const dialer_keys *keys,
                  error *err) {
    d->zmq_context = pump_context_open(err);
    if (d->zmq_context)
        d->dealer = pump_open(loop, d->zmq_context, ZMQ_DEALER, read_dealer, d, err);
    if (!d->dealer || !pump_watch(d->dealer, WATCHED_EVENTS, on_event, err))
        return false;
    if (!configure(d, keys, strchr(address, '[') != NULL))
        return FAIL(err, "cannot set up ZeroMQ with CURVE: %s", zmq_strerror(errno));
    if (zmq_connect(pump_socket(d->dealer), address) != 0)
        return FAIL(err, "cannot connect: %s", zmq_strerror(errno));
    return true;
}

dialer *dialer_open(uv_loop_t *loop, const char *address, const dialer_keys *keys,
                    const dialer_events *events, error *err) {
    dialer *d = must_alloc(1, sizeof *d);
    d->events = *events;
    if (!start(d, loop, address, keys, err))
        dialer_close(&d);
    return d;
}

bool dialer_send(dialer *d, const Wire__Up *message) {
    return pump_send_message(d->dealer, &message->base);
}

void dialer_close(dialer **d) {
    if (!*d)
        return;
    pump_close(&(*d)->dealer);
    pump_context_close((*d)->zmq_context);
    free(*d);
    *d = NULL;
}
