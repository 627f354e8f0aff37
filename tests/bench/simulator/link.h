/* A DEALER's end of one connection, written from ZeroMQ's RFCs 23 (ZMTP) and 26 (CurveZMQ).
 * ZeroMQ's own would take two descriptors and as much processor time as the controller under test.
 * Nothing here blocks. */
#pragma once

#include <netinet/in.h>

#include "proto/zmq/dialer.h"

enum { LINK_MAX_FRAME = 32768, LINK_MAX_UNSENT = 65536 };

typedef struct {
    uint8_t *bytes;
    size_t size, room;
} link_buffer;

/* Starts zeroed. */
typedef struct {
    enum {
        LINK_CLOSED,
        LINK_CONNECTING,
        LINK_AWAITS_GREETING,
        LINK_AWAITS_WELCOME,
        LINK_AWAITS_READY,
        LINK_OPEN
    } phase;
    int socket;
    const dialer_keys *keys;
    uint8_t passing_public[WIRE_KEY_SIZE], passing_secret[WIRE_KEY_SIZE]; /* this connection's */
    uint8_t box_key[WIRE_KEY_SIZE];
    uint64_t nonce;
    link_buffer in, out;
} curve_link;

/* Gets each message, which lasts until it returns. False ends the connection. */
typedef bool link_reader(void *context, const uint8_t *bytes, size_t size);

/* Starts to connect, and adds the socket to the epoll set with `context` as its data. */
bool link_open(curve_link *l, const struct sockaddr_in *to, const dialer_keys *keys, int epoll,
               void *context);

/* For each event of the socket. False when the connection has ended: close it. */
bool link_read(curve_link *l, link_reader *reader, void *context);

/* Queues a message on an open link, or drops it when LINK_MAX_UNSENT bytes wait. */
void link_send(curve_link *l, const Wire__Up *message);

/* Writes what the socket will take. */
void link_flush(curve_link *l);

void link_close(curve_link *l);
