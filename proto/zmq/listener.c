#include "proto/zmq/listener.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/hex.h"
#include "common/memory.h"
#include "common/text.h"
#include "proto/address.h"
#include "proto/zmq/descriptor_limit.h"
#include "proto/zmq/pump.h"
#include "proto/zmq/reaper.h"

enum {
    BACKLOG = 8192,     /* a whole farm reconnects at once after a restart */
    RECEIVE_QUEUE = 64, /* messages for each peer; beyond them, TCP holds the peer back */
    SEND_QUEUE = 1024,  /* messages for each peer; beyond them, SEND_PEER_FULL */
    PROBE_AFTER_S = 60, /* TCP keep-alive frees the descriptor of a rig that lost power */
    PROBE_INTERVAL_S = 10,
    LINGER_MS = 200,
};

/* The frames of a request in ZeroMQ's authentication protocol, RFC 27. */
enum { ZAP_REQUEST_ID = 1, ZAP_CLIENT_KEY = 6, ZAP_MAX_ID = 32 };

typedef struct {
    size_t next_frame;
    char id[ZAP_MAX_ID];
    size_t id_size;
    char key_text[2 * WIRE_KEY_SIZE + 1];
} zap_request;

struct listener {
    void *zmq_context;
    pump *router, *zap;
    uint64_t hung_up;
    listener_events events;
    char address[NUMERIC_ADDRESS_SIZE];
    zap_request request;
    size_t next_frame; /* of the message being read: 0 is the routing id */
    peer_route sender;
    bool sender_refused;
    reaper *reaper;
    uv_timer_t rounds;
};

static void answer_zap(listener *l) {
    const zap_request *request = &l->request;
    bool keyed = request->key_text[0] != '\0';
    pump_send(l->zap, "1.0", 3, true);
    pump_send(l->zap, request->id, request->id_size, true);
    pump_send(l->zap, keyed ? "200" : "400", 3, true);
    pump_send(l->zap, "", 0, true);
    pump_send(l->zap, request->key_text, strlen(request->key_text), true);
    pump_send(l->zap, "", 0, false);
}

/* Makes the peer's key its User-Id, which ZeroMQ then attaches to each of its messages and which
 * overrides any property of that name that the peer sends. */
static void read_zap(void *context, zmq_msg_t *frame) {
    listener *l = context;
    zap_request *request = &l->request;
    size_t index = request->next_frame++;
    size_t size = zmq_msg_size(frame);
    if (index == ZAP_REQUEST_ID) {
        request->id_size = MIN(size, sizeof request->id);
        memcpy(request->id, zmq_msg_data(frame), request->id_size);
    }
    if (index == ZAP_CLIENT_KEY && size == WIRE_KEY_SIZE)
        hex_encode(zmq_msg_data(frame), size, request->key_text);
    if (!zmq_msg_more(frame)) {
        answer_zap(l);
        *request = (zap_request){0};
    }
}

static bool identify(const listener *l, const zmq_msg_t *frame, peer *from) {
    const char *user = zmq_msg_gets(frame, "User-Id");
    const char *address = zmq_msg_gets(frame, "Peer-Address");
    from->route = l->sender;
    text_copy(from->address, sizeof from->address, address ? address : "");
    size_t size = 0;
    error ignored;
    return user && hex_decode(user, from->key, WIRE_KEY_SIZE, &size, &ignored) &&
           size == WIRE_KEY_SIZE;
}

static void deliver(listener *l, zmq_msg_t *frame) {
    peer from = {0};
    if (!identify(l, frame, &from))
        return;
    if (zmq_msg_more(frame)) {
        l->events.malformed(l->events.context, &from, "the message has more than one frame");
        return;
    }
    error err;
    Wire__Up *message = message_unpack_up(zmq_msg_data(frame), zmq_msg_size(frame), &err);
    if (!message) {
        l->events.malformed(l->events.context, &from, err.text);
        return;
    }
    from.is_surplus = message->body_case == WIRE__UP__BODY_HELLO &&
                      descriptor_limit_is_surplus(zmq_msg_get(frame, ZMQ_SRCFD));
    l->sender_refused = false;
    l->events.received(l->events.context, &from, message);
    if (l->reaper && !l->sender_refused)
        reaper_note_session(l->reaper, zmq_msg_get(frame, ZMQ_SRCFD));
    message_free(&message->base);
}

static void read_router(void *context, zmq_msg_t *frame) {
    listener *l = context;
    size_t index = l->next_frame;
    l->next_frame = zmq_msg_more(frame) ? index + 1 : 0;
    if (index > 0)
        reaper_count(l->reaper, zmq_msg_get(frame, ZMQ_SRCFD), zmq_msg_size(frame));
    if (index == 0) {
        l->sender.size = (uint8_t)MIN(zmq_msg_size(frame), sizeof l->sender.bytes);
        memcpy(l->sender.bytes, zmq_msg_data(frame), l->sender.size);
    } else if (index == 1) {
        deliver(l, frame);
    }
}

static void on_accepted(void *context, int event, int descriptor) {
    (void)event;
    listener *l = context;
    descriptor_limit_enforce(l->reaper, descriptor, &l->hung_up);
}

static bool resolve(const char *address, char numeric[NUMERIC_ADDRESS_SIZE], error *err) {
    controller_address where;
    if (!controller_address_parse(address, &where, err))
        return FAIL(err, "the address \"%s\" %s", address, err->text);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM,
                             .ai_family = strchr(where.host, ':') ? AF_INET6 : AF_INET};
    struct addrinfo *found = NULL;
    const char *host = strcmp(where.host, "*") == 0 ? "0.0.0.0" : where.host;
    int status = getaddrinfo(host, NULL, &hints, &found);
    if (status != 0)
        return FAIL(err, "cannot listen on %s: %s", address, gai_strerror(status));
    numeric_address_format(found->ai_addr, where.port, numeric);
    freeaddrinfo(found);
    return true;
}

/* ZeroMQ's own heartbeats stay off, since 4.3.4 can abort on them; so does ZMQ_ROUTER_HANDOVER,
 * which would let a peer take over the routing id of a live one. */
static bool configure(listener *l, const uint8_t *secret_key, bool ipv6) {
    pump *router = l->router;
    return pump_set(router, ZMQ_CURVE_SERVER, 1) &&
           zmq_setsockopt(pump_socket(router), ZMQ_CURVE_SECRETKEY, secret_key, WIRE_KEY_SIZE) ==
               0 &&
           zmq_setsockopt(pump_socket(router), ZMQ_ZAP_DOMAIN, "farm", strlen("farm")) == 0 &&
           pump_set(router, ZMQ_ROUTER_MANDATORY, 1) && pump_set(router, ZMQ_IPV6, ipv6) &&
           pump_set(router, ZMQ_BACKLOG, BACKLOG) && pump_set(router, ZMQ_RCVHWM, RECEIVE_QUEUE) &&
           pump_set(router, ZMQ_SNDHWM, SEND_QUEUE) && pump_set(router, ZMQ_LINGER, LINGER_MS) &&
           pump_set(router, ZMQ_TCP_KEEPALIVE, 1) &&
           pump_set(router, ZMQ_TCP_KEEPALIVE_IDLE, PROBE_AFTER_S) &&
           pump_set(router, ZMQ_TCP_KEEPALIVE_INTVL, PROBE_INTERVAL_S);
}

static void on_round(uv_timer_t *rounds) {
    reaper_tick(((listener *)rounds->data)->reaper);
}

static bool start_reaper(listener *l, error *err) {
    controller_address bound;
    struct sockaddr_storage local = {0};
    if (!controller_address_parse(l->address, &bound, err))
        return false;
    if (uv_ip4_addr(bound.host, bound.port, (struct sockaddr_in *)&local) != 0)
        uv_ip6_addr(bound.host, bound.port, (struct sockaddr_in6 *)&local);
    l->reaper = reaper_open(&local, l->events.cut_off, l->events.context, err);
    return l->reaper && uv_timer_start(&l->rounds, on_round, REAPER_TICK_MS, REAPER_TICK_MS) == 0;
}

static bool start(listener *l, uv_loop_t *loop, const char *address, const uint8_t *secret_key,
                  error *err) {
    char numeric[NUMERIC_ADDRESS_SIZE];
    if (!resolve(address, numeric, err))
        return false;
    l->zmq_context = pump_context_open(err);
    if (l->zmq_context)
        l->zap = pump_open(loop, l->zmq_context, ZMQ_REP, read_zap, l, err);
    if (l->zap)
        l->router = pump_open(loop, l->zmq_context, ZMQ_ROUTER, read_router, l, err);
    if (!l->router || !pump_watch(l->router, ZMQ_EVENT_ACCEPTED, on_accepted, err))
        return false;
    if (zmq_bind(pump_socket(l->zap), "inproc://zeromq.zap.01") != 0 ||
        !configure(l, secret_key, strchr(numeric, '[') != NULL))
        return FAIL(err, "cannot set up ZeroMQ with CURVE: %s", zmq_strerror(errno));
    if (zmq_bind(pump_socket(l->router), numeric) != 0)
        return FAIL(err, "cannot listen on %s: %s", address, zmq_strerror(errno));
    size_t size = sizeof l->address;
    zmq_getsockopt(pump_socket(l->router), ZMQ_LAST_ENDPOINT, l->address, &size);
    return start_reaper(l, err);
}

listener *listener_open(uv_loop_t *loop, const char *address,
                        const uint8_t secret_key[WIRE_KEY_SIZE], const listener_events *events,
                        error *err) {
    listener *l = must_alloc(1, sizeof *l);
    l->events = *events;
    uv_timer_init(loop, &l->rounds);
    l->rounds.data = l;
    if (!start(l, loop, address, secret_key, err))
        listener_close(&l);
    return l;
}

const char *listener_address(const listener *l) {
    return l->address;
}

send_result listener_send(listener *l, const peer_route *to, const Wire__Down *message) {
    if (message->body_case == WIRE__DOWN__BODY_REFUSE)
        l->sender_refused |= peer_route_equal(to, &l->sender);
    if (pump_send(l->router, to->bytes, to->size, true) &&
        pump_send_message(l->router, &message->base))
        return SEND_DONE;
    return errno == EAGAIN ? SEND_PEER_FULL : SEND_PEER_GONE;
}

static void on_closed(uv_handle_t *rounds) {
    free(rounds->data);
}

void listener_close(listener **l) {
    if (!*l)
        return;
    pump_close(&(*l)->router);
    pump_close(&(*l)->zap);
    pump_context_close((*l)->zmq_context);
    reaper_close(&(*l)->reaper);
    uv_close((uv_handle_t *)&(*l)->rounds, on_closed);
    *l = NULL;
}

bool peer_route_equal(const peer_route *a, const peer_route *b) {
    return a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0;
}
