/* What the controller keeps and decides about each card: the ledger's copy, quarantine, and the
 * settings that its agent is told. It touches no socket. */
#pragma once

#include "controller/farm/roster.h"
#include "controller/ledger/ledger.h"

/* Gives the rigs the cards that the ledger knows, as absent until a Hello lists them. */
void cards_restore(roster *all, ledger *books);

/* Hands the rig's cards to the ledger, if they have changed. */
void cards_save(rig *r, ledger *books);

/* For each find on one of its leases. Quarantines it when `limit` of its latest are wrong, unless
 * that is 0, and returns whether this one did so. */
bool cards_note_result(rig *r, gpu *g, bool wrong, uint64_t limit, unix_time now);

/* Lifts its quarantine, and has its agent try it again if it is set aside. Returns whether there
 * was either to do. */
bool cards_release(rig *r, gpu *g);

/* What a Pulse tells a rig. It points into itself and into the rig. */
typedef struct {
    Wire__Setting settings[WIRE_MOST_DEVICES], *setting_list[WIRE_MOST_DEVICES];
    char *retries[WIRE_MOST_DEVICES];
    size_t setting_count, retry_count;
    Wire__Verdicts verdicts;
} card_notice;

void cards_describe(const rig *r, card_notice *out);
