/* One rig and its GPUs: what it has said about itself, and what it has proved. A rig and its GPUs
 * keep their addresses until the controller stops. */
#pragma once

#include "common/map.h"
#include "controller/farm/timesheet.h"
#include "controller/model/suspicion.h"
#include "controller/model/withholding.h"
#include "controller/shares/verifier.h"
#include "controller/work/dispatch.h"
#include "proto/zmq/listener.h"

enum { DEVICE_STATE_COUNT = WIRE__DEVICE_STATE__HOT + 1 };

/* As the agent reports them, from its start. */
typedef struct {
    const algorithm *algorithm; /* the seat's, at that report */
    uint64_t work;              /* finished, of that algorithm */
    uint64_t state_ms[DEVICE_STATE_COUNT];
    uint64_t dead_work_ms, overflows, energy_mj;
    uint32_t slowest_abort_ms;
} gpu_totals;

enum { READING_COUNT = WIRE__SENSORS__READING__MEMORY_CLOCK + 1 };

/* By Wire__Sensors__Reading: degrees Celsius, watts, percent and megahertz. */
typedef struct {
    uint32_t known; /* a bit for each */
    double values[READING_COUNT];
} gpu_sensors;

/* What the ledger leads one to expect of a GPU, in units of work a second; 0 where it is silent. */
typedef struct {
    const algorithm *algorithm;
    double last_week; /* its own */
    double model;     /* of the farm's other cards of its model */
} usual_rates;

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

/* Texts are never NULL. They and `needs_mib` are shared.h's, since a rig's cards are mostly alike.
 */
typedef struct {
    /* What a sweep reads comes first, up to GPU_SWEPT_SIZE. */
    char id[WIRE_DEVICE_ID_SIZE];
    Wire__DeviceState state; /* from its last report */
    bool awaits_turn;
    instant warm_until;    /* until then a lease is no start, and needs no turn of the ramp */
    unix_time quarantined; /* since then; 0 when it is not */
    device_settings settings;
    seat seat;

    const char *model, *vendor, *driver;
    uint64_t memory_bytes;
    bool present; /* in the rig's last Hello */
    const uint32_t
        *needs_mib; /* by algorithm_index(), and 0 for those that it cannot run; or NULL */

    /* From its last report. */
    uint32_t lacked_mib; /* an algorithm that needs this much does not fit for now; or 0 */
    instant lack_holds_until;
    const char *reason, *plan;
    gpu_totals totals;
    gpu_sensors sensors;
    timesheet sheet;

    gpu_pause pause;
    suspicion suspicion;
    usual_rates usual;
    uint32_t wrong_results;              /* a bit for each of its latest finds, the newest lowest */
    bool retry_ordered;                  /* until its agent says that it is not set aside */
    instant failed_at, wrong_at, hot_at; /* when it last was so; 0 for never */
    uint64_t shares[OUTCOME_COUNT];
} gpu;

#define GPU_SWEPT_SIZE offsetof(gpu, seat.fee.debts)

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
    applicant *applicants; /* MOST_APPLICANTS places, or NULL */
    struct rig *next_forgotten;

    /* What a sweep reads comes first here too, for RIG_SWEPT_SIZE. */
    bool connected;
    bool awaits_turn;    /* one of its GPUs may be waiting for `next_turn` */
    bool pauses_settled; /* pauses_step() has nothing left to do */
    bool cards_changed;  /* since the ledger was told of them */
    instant next_turn;   /* for one of them to start or pause */
    instant heard_at;    /* 0 before its first session */
    duration heartbeat;  /* that its session was given */
    size_t gpu_count;
    gpu *gpus[WIRE_MOST_DEVICES]; /* past the count, forgotten ones wait to be used again */

    peer peer;         /* of its last session */
    uint64_t instance; /* likewise */
    instant greets_at; /* its next Hello is refused before then */
    char agent_version[WIRE_LABEL_SIZE];
    uint64_t finds_dropped;

    withholding withholding;
    verifier_lane lane;
    struct share *unverified; /* the intake's list of those in the lane */
    size_t finds_in_hand;     /* received, and not yet acknowledged */
} rig;

#define RIG_SWEPT_SIZE (offsetof(rig, gpus[12]) - offsetof(rig, connected))

void rig_free(rig *r);

/* Writes the first eight bytes in hex, which is how people see a key, and returns `text`. */
char *rig_key_text(const ledger_key key, char text[KEY_TEXT_SIZE]);

/* NULL when it has none with this id. */
gpu *rig_find_gpu(const rig *r, const char *id);

/* A place for a GPU that the rig does not have yet, whose texts the caller sets. */
gpu *rig_add_gpu(rig *r, const char *id);
void rig_forget_gpu(rig *r, gpu *g);

/* Sets the texts and the size, and notes in the rig whether they have changed. */
void rig_describe_gpu(rig *r, gpu *g, const char *model, const char *vendor, const char *driver,
                      uint64_t memory_bytes);

void rig_begin_session(rig *r, const peer *from, const Wire__Hello *hello, instant now);
void rig_end_session(rig *r);

/* Works out each GPU's settings, what it can run with them, and which pools want it. */
void rig_match(rig *r, const device_list *devices, const pool_set *pools);

/* Returns whether the rig must be matched again. */
bool rig_take_heartbeat(rig *r, const Wire__Heartbeat *heartbeat, instant now);

/* Why it is paused, by any controller; NULL when it is not, or says that it is still mining. */
const char *gpu_pause_reason(const gpu *g);

/* Whether its agent says that it has failed, has hung or is set aside. */
bool gpu_is_failing(const gpu *g);

/* Whether it is disabled or quarantined. */
bool gpu_is_withdrawn(const gpu *g);

/* For a verified find of the algorithm that its seat has. */
void gpu_take_credit(gpu *g, double work, instant now);

/* For a verified find of that lease. */
void rig_take_score(rig *r, const grant *source, const u256 *score);

/* The most that a find of its recent leases proves; 0 when it has none. */
double gpu_work_per_find(const gpu *g);

/* As the status spells it; "unknown" for a newer release's. */
const char *device_state_name(Wire__DeviceState state);
