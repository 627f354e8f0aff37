/* The operator's pauses, which GPUs follow in turn. A GPU is paused while any of them
 * covers it. This touches no socket and reads no clock; the caller stores each change. */
#pragma once

#include "controller/config/config.h"
#include "controller/ledger/records.h"
#include "controller/model/rig.h"

enum { MAX_PAUSES = 4096 };

typedef struct {
    ledger_pause record;
    gpu_match labelled; /* the rigs of its label */
} pause_rule;

/* Starts zeroed. */
typedef struct {
    pause_rule *rules; /* oldest first */
    size_t count;
    const config *config;
} pause_set;

/* `cfg` must last until the next call. A label that it does not define covers no rig. */
void pauses_configure(pause_set *set, const config *cfg);
void pauses_close(pause_set *set);

pause_scope pause_scope_of(const ledger_pause *which);

/* The one with the same rig, device and label, or NULL. */
pause_rule *pauses_find(const pause_set *set, const ledger_pause *which);

/* Adds it, or gives the one that is there the new reason, and returns that; NULL at MAX_PAUSES. */
const pause_rule *pauses_put(pause_set *set, const ledger_pause *record);
void pauses_remove(pause_set *set, pause_rule *rule);

/* Whether it covers the GPU; with NULL, whether it may cover some of the rig's. */
bool pause_covers(const pause_rule *rule, const rig *r, const gpu *g);

/* Works out which of the rig's GPUs are due to be paused. Call it after a rig has joined, a rename
 * or a change of the set. With `at_once` they are paused without waiting for their turns. */
void pauses_match(const pause_set *set, rig *r, bool at_once);
