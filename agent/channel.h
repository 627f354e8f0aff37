/* The socket pair between the supervisor and one child: messages, each behind its length. */
#pragma once

#include "proto/message.h"

/* Where a child finds its end. */
enum { CHANNEL_WORKER_DESCRIPTOR = 3 };

typedef struct channel channel;

typedef enum { CHANNEL_MESSAGE, CHANNEL_EMPTY, CHANNEL_ENDED } channel_result;

/* Takes over the descriptor of a stream socket. */
channel *channel_open(int descriptor);

/* A child's end, or NULL in a process that no supervisor started. */
channel *channel_inherit(void);

/* With `may_wait` it blocks while the socket is full; without, that is a failure. After a failure
 * the other end may hold half a message, so nothing more can be sent. */
bool channel_send(channel *c, const ProtobufCMessage *message, bool may_wait);

/* Sends a Heartbeat of this one report, and may wait. */
bool channel_report(channel *c, Wire__DeviceReport *report);

/* Never waits. The bytes last until the next call. A length over WIRE_LARGEST_MESSAGE ends the
 * channel. */
channel_result channel_receive(channel *c, const uint8_t **bytes, size_t *size);

/* Clears the pointer, which may be NULL. */
void channel_close(channel **c);
