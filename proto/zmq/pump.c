#include "proto/zmq/pump.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"

#define MONITOR_ADDRESS "inproc://monitor"

enum { FRAMES_PER_TURN = 256 };

/* ZeroMQ has known this option since 4.3.0, and names it only among its drafts. */
enum { OPTION_ZERO_COPY_RECEIVE = 10 };

struct pump {
    void *socket; /* NULL once closed */
    pump_reader *reader;
    void *context, *zmq_context;
    pump *monitor; /* NULL unless it is watched */
    pump_watcher *watcher;
    uv_poll_t signal;
    uv_idle_t next_round;
    int open_handles;
};

static bool has_frame(pump *p) {
    int events = 0;
    size_t size = sizeof events;
    /* An interrupted call has shown nothing, so look again. */
    return zmq_getsockopt(p->socket, ZMQ_EVENTS, &events, &size) != 0 || (events & ZMQ_POLLIN);
}

static void take_turn(uv_idle_t *next_round) {
    pump *p = next_round->data;
    for (int taken = 0; taken < FRAMES_PER_TURN && p->socket; taken++) {
        zmq_msg_t frame;
        zmq_msg_init(&frame);
        bool received = zmq_msg_recv(&frame, p->socket, ZMQ_DONTWAIT) >= 0;
        if (received)
            p->reader(p->context, &frame);
        zmq_msg_close(&frame);
        if (!received && !has_frame(p)) {
            uv_idle_stop(next_round);
            return;
        }
    }
}

static void look_again(pump *p) {
    uv_idle_start(&p->next_round, take_turn);
}

static void on_signal(uv_poll_t *signal, int status, int events) {
    (void)status;
    (void)events;
    look_again(signal->data);
}

pump *pump_open(uv_loop_t *loop, void *zmq_context, int type, pump_reader *reader, void *context,
                error *err) {
    void *socket = zmq_socket(zmq_context, type);
    if (!socket) {
        error_set(err, "cannot make a ZeroMQ socket: %s", zmq_strerror(errno));
        return NULL;
    }
    /* ZeroMQ hangs up on a larger frame without a word. The margin lets us name most of them. */
    int64_t largest_frame = INT64_C(2) * WIRE_MAX_MESSAGE;
    zmq_setsockopt(socket, ZMQ_MAXMSGSIZE, &largest_frame, sizeof largest_frame);
    int descriptor = -1;
    size_t size = sizeof descriptor;
    zmq_getsockopt(socket, ZMQ_FD, &descriptor, &size);

    pump *p = must_alloc(1, sizeof *p);
    *p = (pump){.socket = socket,
                .reader = reader,
                .context = context,
                .zmq_context = zmq_context,
                .open_handles = 2};
    int status = uv_poll_init(loop, &p->signal, descriptor);
    if (status != 0) {
        error_set(err, "cannot watch a ZeroMQ socket: %s", uv_strerror(status));
        zmq_close(socket);
        free(p);
        return NULL;
    }
    uv_idle_init(loop, &p->next_round);
    p->signal.data = p->next_round.data = p;
    uv_poll_start(&p->signal, UV_READABLE, on_signal);
    look_again(p);
    return p;
}

/* An event's first frame has its number and its value, and its second is the address. */
static void read_monitor(void *context, zmq_msg_t *frame) {
    const pump *p = context;
    if (!zmq_msg_more(frame))
        return;
    uint16_t event = 0;
    int32_t value = 0;
    memcpy(&event, zmq_msg_data(frame), sizeof event);
    memcpy(&value, (const char *)zmq_msg_data(frame) + sizeof event, sizeof value);
    p->watcher(p->context, event, value);
}

bool pump_watch(pump *p, int events, pump_watcher *watcher, error *err) {
    p->watcher = watcher;
    p->monitor = pump_open(p->signal.loop, p->zmq_context, ZMQ_PAIR, read_monitor, p, err);
    if (!p->monitor)
        return false;
    /* On a full queue ZeroMQ's thread would block, and pump_close() with it. */
    if (!pump_set(p->monitor, ZMQ_RCVHWM, 0) ||
        zmq_socket_monitor(p->socket, MONITOR_ADDRESS, events) != 0 ||
        zmq_connect(p->monitor->socket, MONITOR_ADDRESS) != 0)
        return FAIL(err, "cannot watch ZeroMQ's connections: %s", zmq_strerror(errno));
    return true;
}

void *pump_socket(const pump *p) {
    return p->socket;
}

bool pump_set(pump *p, int option, int value) {
    return zmq_setsockopt(p->socket, option, &value, sizeof value) == 0;
}

bool pump_send(pump *p, const void *bytes, size_t size, bool more) {
    look_again(p);
    int sent;
    do
        sent = zmq_send(p->socket, bytes, size, ZMQ_DONTWAIT | (more ? ZMQ_SNDMORE : 0));
    while (sent < 0 && errno == EINTR);
    return sent >= 0;
}

bool pump_send_message(pump *p, const ProtobufCMessage *message) {
    zmq_msg_t frame;
    if (zmq_msg_init_size(&frame, protobuf_c_message_get_packed_size(message)) != 0)
        return false;
    protobuf_c_message_pack(message, zmq_msg_data(&frame));
    look_again(p);
    int sent;
    do
        sent = zmq_msg_send(&frame, p->socket, ZMQ_DONTWAIT);
    while (sent < 0 && errno == EINTR);
    int cause = errno;
    zmq_msg_close(&frame);
    errno = cause;
    return sent >= 0;
}

static void on_closed(uv_handle_t *handle) {
    pump *p = handle->data;
    if (--p->open_handles == 0)
        free(p);
}

static void close_socket(pump *p) {
    uv_close((uv_handle_t *)&p->signal, on_closed);
    uv_close((uv_handle_t *)&p->next_round, on_closed);
    zmq_close(p->socket);
    p->socket = NULL;
}

void pump_close(pump **p) {
    if (!*p)
        return;
    /* ZeroMQ's thread blocks for ever on an event that has no reader, so end the events first. */
    if ((*p)->monitor) {
        zmq_socket_monitor((*p)->socket, NULL, 0);
        close_socket((*p)->monitor);
    }
    close_socket(*p);
    *p = NULL;
}

void *pump_context_open(error *err) {
    void *zmq_context = zmq_ctx_new();
    if (!zmq_context) {
        error_set(err, "cannot start ZeroMQ: %s", zmq_strerror(errno));
        return NULL;
    }
    zmq_ctx_set(zmq_context, ZMQ_BLOCKY, 0);
    /* Else every message that waits to be read, however small, holds a buffer of 18 KiB. */
    zmq_ctx_set(zmq_context, OPTION_ZERO_COPY_RECEIVE, 0);
    return zmq_context;
}

void pump_context_close(void *zmq_context) {
    while (zmq_context && zmq_ctx_term(zmq_context) != 0 && errno == EINTR)
        continue;
}
