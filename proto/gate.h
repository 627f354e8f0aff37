/* Keeps a listener's peers from taking all of the process's file descriptors. ZeroMQ accepts
 * without limit, and spins once it cannot.
 *
 * The kernel gives out the lowest free number, so a connection's own tells how full the table is.
 * The top quarter, up to 1,024, is kept for the rest of the process: a peer that lands there is
 * hung up on. Below it lies a lobby, a quarter of that size, where a peer stays long enough to be
 * told why it is refused. Both follow the limit when that is changed from outside. */
#pragma once

#include "proto/pump.h"

typedef struct gate gate;

/* Call it before the socket is bound, and gate_set_port() after. */
gate *gate_open(uv_loop_t *loop, void *zmq_context, pump *guarded, error *err);
void gate_set_port(gate *g, uint16_t port);

/* Whether the connection with this descriptor is in the lobby, or beyond it. */
bool gate_is_surplus(int descriptor);

/* Call it before the guarded pump closes. It clears the pointer, which may be NULL. */
void gate_close(gate **g);
