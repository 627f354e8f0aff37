/* One ZeroMQ socket on a libuv loop: what the listener and the dialer are built from.
 *
 * ZMQ_FD signals only that the socket's state may have changed, and any call on the socket can
 * swallow that signal. So a pump reads until the socket is dry, looks again after every send, and
 * when it has had its turn, carries on in the loop's next round. */
#pragma once

#include <uv.h>
#include <zmq.h>

#include "proto/message.h"

typedef struct pump pump;

/* Gets each frame, which lasts until it returns. It may close the pump. */
typedef void pump_reader(void *context, zmq_msg_t *frame);

/* Makes a socket of that type, which lingers for no time and takes no frame far over
 * WIRE_MAX_MESSAGE. */
pump *pump_open(uv_loop_t *loop, void *zmq_context, int type, pump_reader *reader, void *context,
                error *err);

/* Gets an event's number, and its value as zmq_socket_monitor(3) has it. It may close the pump. */
typedef void pump_watcher(void *context, int event, int value);

/* Reports these ZMQ_EVENT_ bits from now on. One pump of a context may be watched. */
bool pump_watch(pump *p, int events, pump_watcher *watcher, error *err);

/* For options, binding and connecting. */
void *pump_socket(const pump *p);
bool pump_set(pump *p, int option, int value);

/* These never block. On failure, errno says why. */
bool pump_send(pump *p, const void *bytes, size_t size, bool more);
bool pump_send_message(pump *p, const ProtobufCMessage *message);

/* Closes the socket and clears the pointer, which may be NULL. The loop frees the rest. */
void pump_close(pump **p);

/* A context that never blocks on a closed socket's unsent messages, and its end. */
void *pump_context_open(error *err);
void pump_context_close(void *zmq_context);
