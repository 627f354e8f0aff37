/* The agent's end of the link: a DEALER with CURVE, on a libuv loop. Nothing here blocks.
 *
 * A dialer makes one connection and never another. Left to reconnect by itself, a DEALER would send
 * old messages into a new session, give up for good after a refused handshake, and look up names on
 * the thread that carries its traffic. */
#pragma once

#include <uv.h>

#include "proto/message.h"

typedef struct dialer dialer;

typedef struct {
    uint8_t farm_key[WIRE_KEY_SIZE];
    uint8_t public_key[WIRE_KEY_SIZE], secret_key[WIRE_KEY_SIZE]; /* the rig's own */
} dialer_keys;

/* The arguments last until the call returns. Each may send, or close the dialer. */
typedef struct {
    void (*received)(void *context, const Wire__Down *message);
    void (*malformed)(void *context, const char *why);
    void (*ended)(void *context, const char *why); /* it failed or closed: close the dialer */
    void *context;
} dialer_events;

/* Starts to connect to an address from numeric_address_format(). Messages may be sent at once. */
dialer *dialer_open(uv_loop_t *loop, const char *address, const dialer_keys *keys,
                    const dialer_events *events, error *err);

/* Returns false, having dropped the message, when the queue is full or the connection has ended. */
bool dialer_send(dialer *d, const Wire__Up *message);

/* Drops what is queued and clears the pointer, which may be NULL. The loop must run once more to
 * free it all. */
void dialer_close(dialer **d);
