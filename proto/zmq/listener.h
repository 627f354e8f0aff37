/* The controller's end of the link: a ROUTER with CURVE, on a libuv loop. Nothing here blocks once
 * it is open. Whoever has the farm's public key may connect, and is known by the key that it proved
 * in the handshake; whether that key may join is for the caller to judge from its Hello. A
 * connection is closed when it has for 30 s sent nothing that was not answered with a Refuse. */
#pragma once

#include <uv.h>

#include "proto/message.h"

typedef struct listener listener;

/* Where to send an answer: one connection. A peer may choose its own, and may take that of a peer
 * that has gone, so it says nothing about who is there. */
typedef struct {
    uint8_t size;
    uint8_t bytes[255];
} peer_route;

typedef struct {
    uint8_t key[WIRE_KEY_SIZE]; /* who it is */
    peer_route route;
    char address[48]; /* its IP address, for logs */
    bool is_surplus;  /* with a Hello: there is no file descriptor to spare for it, so refuse it */
} peer;

/* The arguments last until the call returns. The first two may send, or close the listener. */
typedef struct {
    void (*received)(void *context, const peer *from, const Wire__Up *message);
    void (*malformed)(void *context, const peer *from, const char *why);
    void (*cut_off)(void *context, const char *address, const char *why); /* see reaper.h */
    void *context;
} listener_events;

typedef enum {
    SEND_DONE,      /* queued, which is no promise that it arrives */
    SEND_PEER_FULL, /* dropped: the peer has stopped reading */
    SEND_PEER_GONE, /* dropped: that connection has closed */
} send_result;

/* `address` is what controller_address_parse() takes; a host name is looked up here, and port 0
 * takes a free one. The keys are a crypto_box_keypair(), and agents get the public one in their
 * token. */
listener *listener_open(uv_loop_t *loop, const char *address,
                        const uint8_t secret_key[WIRE_KEY_SIZE], const listener_events *events,
                        error *err);

/* What it is bound to, as tcp://0.0.0.0:7420. */
const char *listener_address(const listener *l);

send_result listener_send(listener *l, const peer_route *to, const Wire__Down *message);

/* Waits up to 200 ms for what is queued to leave, and clears the pointer, which may be NULL. The
 * loop must run once more to free it all. */
void listener_close(listener **l);

bool peer_route_equal(const peer_route *a, const peer_route *b);
