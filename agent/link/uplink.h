/* The rig's link to one controller: it looks the name up, connects, sends Hello, notices silence,
 * and starts again with back-off, for as long as it is open. */
#pragma once

#include "agent/link/failover.h"
#include "agent/link/identity.h"

typedef struct uplink uplink;

/* Neither may close the uplink. */
typedef struct {
    /* A session began or ended. Either way, the leases of the one before are void. */
    void (*session_changed)(void *context);
    /* A Work, an Ack or a Pulse, within a session; and a Welcome, just before its session. */
    void (*received)(void *context, const Wire__Down *message);
    void *context;
} uplink_events;

/* The address, the identity and the Hello must outlast it. The first uplink_advance() connects. */
uplink *uplink_open(uv_loop_t *loop, const controller_address *address, rig_identity *id,
                    const Wire__Hello *hello, const uplink_events *events);

/* Clears the pointer. The loop must run on to free it all. */
void uplink_close(uplink **u);

/* Does what is due. Call it several times a second. */
void uplink_advance(uplink *u, instant now);

/* For a Hello that has changed. A session ends, and the next begins on the same connection. */
void uplink_resend_hello(uplink *u);

/* Returns false, having dropped the message, outside a session or when the queue is full. */
bool uplink_send(uplink *u, const Wire__Up *message);

const uplink_state *uplink_get_state(const uplink *u);
