/* The controller's sessions with its rigs: greetings, heartbeats, work and acknowledgements. */
#pragma once

#include "controller/farm/pauses.h"

#define SESSION_TIMEOUT (15 * SECOND)

typedef struct fleet fleet;

/* What it points to must outlast the fleet. */
typedef struct {
    const config *config;
    ledger *ledger;
    dispatcher *dispatcher;
    faults *faults;
    /* Gets each find of a session, and answers in time with fleet_acknowledge(). */
    void (*found)(void *context, rig *finder, const Wire__Find *claim, instant now);
    void *context;
} fleet_parts;

/* Loads the farm's identity, and listens. Run the loop once more after a failure. */
fleet *fleet_open(uv_loop_t *loop, const fleet_parts *parts, error *err);

/* From now on it only acknowledges finds that it has passed on already. */
void fleet_wind_down(fleet *f);

/* The loop must run once more to free it all. */
void fleet_close(fleet *f);

/* Brings every GPU's leases up to date, and ends the sessions that have gone silent. Returns the
 * number of GPUs that have work. */
size_t fleet_sweep(fleet *f, instant now);

/* Follows a reload, after the pools have. `cfg` must last until the next call. */
void fleet_configure(fleet *f, const config *cfg);

/* Works out the settings, pools and pauses of a rig whose name or owner has changed. */
void fleet_match_rig(fleet *f, rig *r, bool pause_at_once);

/* Stores the rig's cards, and tells it of them, after a release or a forgetting. */
void fleet_change_cards(fleet *f, rig *r);

/* For each find on one of the GPU's leases. Too many wrong ones quarantine it. */
void fleet_note_result(fleet *f, rig *r, gpu *g, bool wrong);

/* Call it after a change to the pauses. `at_once` is as for pauses_match(). */
void fleet_match_pauses(fleet *f, bool at_once);

/* Stops and starts the GPUs whose turn has come. Call it every RAMP_TICK. */
void fleet_ramp(fleet *f, instant now);

/* Does nothing if that start of the agent has no session now; it will send the find again. */
void fleet_acknowledge(fleet *f, rig *r, uint64_t instance, uint64_t number);

/* Ends the rig's session, if it has one, and tells it why. */
void fleet_dismiss(fleet *f, rig *r, const char *cause);

roster *fleet_roster(fleet *f);
pause_set *fleet_pauses(fleet *f);
identity *fleet_identity(fleet *f);
