/* Takes each find through its life: the verifiers, the ledger, the pool, the Ack, and at last the
 * pool's verdict. */
#pragma once

#include "controller/frontend/agents.h"

/* Beyond these, a find is dropped unacknowledged, and its agent sends it again. A rig with none in
 * hand is never turned away. */
enum { MOST_FINDS_OF_A_RIG = 512, MOST_FINDS_IN_HAND = 32768 };

/* Fill in the parts, which must outlast it, and leave the rest zeroed. */
typedef struct {
    verifier *verifier; /* whose tasks go to intake_verified() */
    ledger *ledger;
    pool_set *pools; /* whose verdicts go to intake_verdict() */
    fleet *fleet;    /* whose finds go to intake_find() */
    faults *faults;
    budget *budget;
    job_history *history;
    struct shipper *shipper; /* for those who tell of its health */

    size_t in_hand;                 /* received, and not yet acknowledged */
    uint64_t shares[OUTCOME_COUNT]; /* since the start */
} intake;

/* The context of each is the intake. */
void intake_find(void *context, rig *finder, const Wire__Find *claim, instant now);
void intake_verified(void *context, verifier_task *task);
void intake_verdict(void *context, void *receipt, outcome verdict, const char *reason);
