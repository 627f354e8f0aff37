/* Keeps a listener's peers from taking all of the process's file descriptors. ZeroMQ accepts
 * without limit, and spins once it cannot.
 *
 * The kernel gives out the lowest free number, so a connection's own tells how full the table is.
 * The top quarter, up to 1,024, is kept for the rest of the process: a peer that lands there is
 * hung up on. In a zone below it, a quarter of that size, a peer is surplus: it stays long enough
 * to be sent a Refuse. Both follow the limit when that is changed from outside. */
#pragma once

#include <stdint.h>

#include "proto/zmq/reaper.h"

/* Whether the connection with this descriptor is in that zone, or beyond it. */
bool descriptor_limit_is_surplus(int descriptor);

/* For a connection that was accepted. If it hangs up, it counts that in `hung_up`. */
void descriptor_limit_enforce(const reaper *peers, int descriptor, uint64_t *hung_up);
