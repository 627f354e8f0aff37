/* Keeps a listener's peers from taking all of the process's file descriptors. ZeroMQ accepts
 * without limit, and spins once it cannot.
 *
 * The kernel gives out the lowest free number, so a connection's own tells how full the table is.
 * The top quarter, up to 1,024, is kept for the rest of the process: a peer that lands there is
 * hung up on. In a zone below it, a quarter of that size, a peer is surplus: it stays long enough
 * to be sent a Refuse. Both follow the limit when that is changed from outside. */
#pragma once

#include "proto/zmq/pump.h"

typedef struct descriptor_limit descriptor_limit;

/* Call it before the socket is bound, and descriptor_limit_set_port() after. */
descriptor_limit *descriptor_limit_open(uv_loop_t *loop, void *zmq_context, pump *guarded,
                                        error *err);
void descriptor_limit_set_port(descriptor_limit *d, uint16_t port);

/* Whether the connection with this descriptor is in that zone, or beyond it. */
bool descriptor_limit_is_surplus(int descriptor);

/* Call it before the guarded pump closes. It clears the pointer, which may be NULL. */
void descriptor_limit_close(descriptor_limit **d);
