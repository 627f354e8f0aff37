/* The rig's solutions, numbered and kept until the controller that leased them acknowledges them.
 */
#pragma once

#include "agent/gpu/queue.h"
#include "agent/link/failover.h"

/* A solution is dropped, and counted, when this many newer ones have come. */
enum { OUTBOX_CAPACITY = 4096 };
#define OUTBOX_RESEND_INTERVAL (2 * SECOND)

typedef struct outbox outbox;

/* Returns false when the solution could not be sent, to have it offered again at the next flush. */
typedef bool outbox_sender(void *context, const Wire__Solution *found);

outbox *outbox_open(void);
void outbox_close(outbox **box);

/* Keeps a copy of a worker's solution, which passed check_up(), under its controller's lease id.
 * With no `origin` it is only counted as dropped. */
void outbox_add(outbox *box, const lease_origin *origin, const Wire__Solution *found);

void outbox_acknowledge(outbox *box, size_t controller, uint64_t number);

/* Sends, oldest first, the controller's solutions that are new or have waited long for an answer.
 */
void outbox_flush(outbox *box, size_t controller, instant now, outbox_sender *send, void *context);

/* Makes all of the controller's solutions due, as a new session needs. */
void outbox_rewind(outbox *box, size_t controller);

size_t outbox_waiting(const outbox *box, size_t controller);
uint64_t outbox_dropped(const outbox *box);

/* What still waits when the agent stops is kept for its next start, in the state directory's file
 * `solutions`. `instance` is the Hello's. Loading removes the file. */
void outbox_save(outbox *box, const char *state_dir, const controller_list *controllers,
                 uint64_t instance);
void outbox_load(outbox *box, const char *state_dir, const controller_list *controllers);
