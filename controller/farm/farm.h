/* What the farm is, across restarts: its identity, its rigs and its pauses. Changes made here go to
 * the ledger. */
#pragma once

#include "controller/farm/pauses.h"
#include "controller/farm/roster.h"
#include "controller/ledger/ledger.h"

/* Fill in the first three, and leave the rest zeroed. */
typedef struct {
    const config *config; /* as last reloaded */
    ledger *ledger;
    void (*reset_work)(gpu *g); /* makes a new GPU's `work`, or empties one's that is over */

    farm_identity identity;
    roster roster;
    pause_set pauses;
} farm_state;

/* Loads it all. Call farm_close() also after a failure. */
bool farm_open(farm_state *farm, error *err);
void farm_close(farm_state *farm);

/* `cfg` must last until the next call. */
void farm_configure(farm_state *farm, const config *cfg);

/* As pauses_put() and pauses_remove(). */
bool farm_put_pause(farm_state *farm, const ledger_pause *record);
void farm_remove_pause(farm_state *farm, pause_rule *rule);
