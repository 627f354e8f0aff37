/* One device, as the supervisor runs it: its leases, its worker and its totals.
 *
 * A worker serves one algorithm. It starts with the first lease, and gives way to a new worker when
 * the algorithm changes, so that the driver lets go of all that it held. */
#pragma once

#include <uv.h>

#include "agent/outbox.h"
#include "agent/settings.h"

typedef struct card card;

/* What the cards of a rig share. It must outlast them. */
typedef struct {
    uv_loop_t *loop;
    const settings *set;
    outbox *finds;
    void (*stirred)(void *context); /* a worker has spoken or ended: there may be news to send */
    void *context;
} card_surroundings;

card *card_open(const card_surroundings *around, const device *dev, instant now);

/* Kills its worker and clears the pointer. The loop must run once more to free it all. */
void card_close(card **c);

const device *card_device(const card *c);

/* These three take effect at the next card_advance(), so that a worker hears of them together. */
bool card_add_lease(card *c, const lease_terms *terms, const lease *work, error *err);
void card_cancel_lease(card *c, const lease_origin *origin, bool abort_now);
void card_drop_leases(card *c);

/* A paused card drops its leases, takes and wants none, and does not try again after a failure. */
void card_set_paused(card *c, bool paused);

/* Does what is due: expiry, starting and ending workers, and passing leases on. Call it several
 * times a second. */
void card_advance(card *c, instant now);

/* Whether it could use a lease and has none waiting behind the one that it searches. */
bool card_wants_lease(const card *c);

/* Lasts until the next call on the card. */
Wire__DeviceReport *card_report(card *c, instant now);

/* Its state as the operator knows it, which says why an idle card gets no work. The reason lasts
 * until the next call on the card. */
const char *card_state_name(const card *c, const char **reason);

/* Ends its worker for good. */
void card_stop(card *c, instant now);
bool card_has_worker(const card *c);
