/* One rig and its GPUs: what it has said about itself, and what it has proved. A rig and its GPUs
 * keep their addresses until the controller stops. */
#pragma once

#include "controller/fleet/suspicion.h"
#include "controller/fleet/timesheet.h"
#include "controller/fleet/withholding.h"
#include "controller/key_map.h"
#include "controller/shares/verifier.h"
#include "controller/work/dispatch.h"
#include "proto/listener.h"

enum { DEVICE_STATE_COUNT = WIRE__DEVICE_STATE__FAILED + 1 };

/* As the agent reports them, from its start. */
typedef struct {
    const algorithm *algorithm; /* the seat's, at that report */
    uint64_t work;              /* finished, of that algorithm */
    uint64_t state_ms[DEVICE_STATE_COUNT];
    uint64_t dead_work_ms, overflows;
    uint32_t slowest_abort_ms;
} gpu_totals;

typedef enum { LIFT_NONE, LIFT_WAITING, LIFT_ORDERED } lift_stage;

typedef struct {
    bool due; /* a pause of this controller covers it; its seat follows in its turn */
    Wire__Pause__Scope scope;
    char *reason; /* NULL until it is first due */

    /* Another controller's, as its agent reports it. */
    char *foreign; /* the reason; NULL for none */
    Wire__Pause__Scope foreign_scope;
    bool foreign_absent; /* the rig cannot reach that controller */
    lift_stage lift;
} gpu_pause;

/* Texts are never NULL. */
typedef struct {
    char id[WIRE_DEVICE_ID_SIZE];
    char *model, *vendor, *driver;
    uint64_t memory_bytes;
    bool present; /* in the rig's last Hello */

    /* From its last report. */
    Wire__DeviceState state;
    char *reason, *plan;
    gpu_totals totals;
    timesheet sheet;

    seat seat;
    gpu_pause pause;
    suspicion suspicion;
    instant failed_at, wrong_at; /* its last failure and invalid find; 0 for none */
    uint64_t shares[OUTCOME_COUNT];
} gpu;

enum { MOST_APPLICANTS = 4, KEY_TEXT_SIZE = 17 };

/* Agents ask again every ten seconds or so. */
#define APPLICANT_PATIENCE (60 * SECOND)

/* A new key that has shown a token and asked for a rig's name, as a replaced disk does. */
typedef struct {
    ledger_key key;
    char owner[WIRE_NAME_SIZE];
    char address[sizeof((peer *)NULL)->address];
    instant waits_until;
} applicant;

typedef struct rig {
    ledger_rig record;
    uint8_t name_key[MAP_KEY_SIZE];
    bool revoked;
    applicant applicants[MOST_APPLICANTS];
    struct rig *next_forgotten;

    bool connected;
    peer peer;         /* of its last session */
    uint64_t instance; /* likewise */
    instant heard_at;  /* 0 before its first session */
    char agent_version[WIRE_LABEL_SIZE];
    uint64_t finds_dropped;

    gpu *gpus[WIRE_MOST_DEVICES];
    size_t gpu_count;
    instant next_turn; /* for one of them to pause or resume */

    withholding withholding;
    verifier_lane lane;
    struct share *unverified; /* the intake's list of those in the lane */
    size_t finds_in_hand;     /* received, and not yet acknowledged */
} rig;

void rig_free(rig *r);

/* Writes the first eight bytes in hex, which is how people see a key, and returns `text`. */
char *rig_key_text(const ledger_key key, char text[KEY_TEXT_SIZE]);

/* NULL when it has none with this id. */
gpu *rig_find_gpu(const rig *r, const char *id);

void rig_begin_session(rig *r, const peer *from, const Wire__Hello *hello, instant now);
void rig_end_session(rig *r);

/* Works out which pools want each GPU. Call it after a Hello, a rename or a reload. */
void rig_match_pools(rig *r, const pool_set *pools);

void rig_take_heartbeat(rig *r, const Wire__Heartbeat *heartbeat, instant now);

/* Why it is paused, by any controller; NULL when it is not, or says that it is still mining. */
const char *gpu_pause_reason(const gpu *g);

/* For a verified find of the algorithm that its seat has. */
void gpu_take_credit(gpu *g, double work, instant now);

/* For a verified find of that lease. */
void rig_take_score(rig *r, const grant *source, const u256 *score);

/* The most that a find of its recent leases proves; 0 when it has none. */
double gpu_work_per_find(const gpu *g);

/* "starting", "idle", "mining" or "failed"; "unknown" for a newer release's. */
const char *device_state_name(Wire__DeviceState state);
