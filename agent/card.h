/* One device, as the supervisor runs it: its leases, its totals, and whether it should be mining.
 * Its worker starts with the first lease. */
#pragma once

#include <uv.h>

#include "agent/directive.h"
#include "agent/hook.h"
#include "agent/outbox.h"
#include "agent/settings.h"
#include "agent/turnstile.h"

typedef struct card card;

/* From the agent's own options. */
typedef struct {
    uint64_t most_failures;   /* in a row, which set a card aside; 0 for no limit */
    uint64_t max_temperature; /* in degrees Celsius; 0 when not given */
    hook_options hook;
} card_rules;

/* What the cards of a rig share. It must outlast them. */
typedef struct {
    uv_loop_t *loop;
    const settings *set;
    const card_rules *rules;
    outbox *finds;
    void (*stirred)(void *context); /* a worker has spoken or ended: there may be news to send */
    void *context;
    turnstile starts;
} card_surroundings;

card *card_open(card_surroundings *around, const device *dev, instant now);

/* Kills its processes and clears the pointer. The loop must run once more to free it all. */
void card_close(card **c);

const device *card_device(const card *c);

/* These three take effect at the next card_advance(), so that a worker hears of them together. */
bool card_add_lease(card *c, const lease_terms *terms, const lease *work, error *err);
void card_cancel_lease(card *c, const lease_origin *origin, bool abort_now);
void card_drop_leases(card *c);

/* A paused card drops its leases, takes and wants none, and does not try again after a failure. */
void card_set_paused(card *c, bool paused);

/* Follows the directive until the next. Only a change disturbs the worker. */
void card_follow(card *c, const directive *told);

/* Tries a card again if it is set aside. */
void card_retry(card *c);

/* Does what is due: expiry, starting and ending its processes, and passing leases on. Call it
 * several times a second. */
void card_advance(card *c, instant now);

/* Whether it could use a lease and has none waiting behind the one that it searches. */
bool card_wants_lease(const card *c);

/* Lasts until the next call on the card. */
Wire__DeviceReport *card_report(card *c, instant now);

/* The state of its last report as the operator knows it, which says why an idle card gets no work.
 */
const char *card_state_name(const card *c);

/* Ends its worker for good. */
void card_stop(card *c, instant now);

/* Whether its worker or its hook has yet to end. */
bool card_is_busy(const card *c);
