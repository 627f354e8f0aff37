/* Every rig that has ever joined, by key and by name, and the rules for joining. */
#pragma once

#include "controller/fleet/identity.h"
#include "controller/fleet/rig.h"

enum { MOST_RIGS = 32768 };

typedef struct {
    rig **rigs; /* in the order of joining */
    size_t count;
    key_map *by_key, *by_name;
} roster;

void roster_open(roster *all, const ledger_rig *known, size_t count);
void roster_close(roster *all);

/* NULL for a key that has never joined. */
rig *roster_find(const roster *all, const uint8_t key[WIRE_KEY_SIZE]);

typedef struct {
    Wire__Refuse__Reason reason;
    error why; /* for both ends' logs */
} refusal;

/* Whether this Hello, from the holder of that key, may open a session. Changes nothing. */
bool roster_admits(const roster *all, const identity *farm, const uint8_t key[WIRE_KEY_SIZE],
                   const Wire__Hello *hello, refusal *out);

/* Adds or renames an admitted rig, and says whether its record has changed. */
rig *roster_enrol(roster *all, const uint8_t key[WIRE_KEY_SIZE], const char *name, bool *changed);
