#include "controller/ledger/change.h"

#include <stdlib.h>

#include "controller/ledger/gaps.h"
#include "controller/ledger/gpus.h"

void change_apply(change *c, sql *db) {
    switch (c->kind) {
    case ADD_SHARE:
        c->took_effect = store_add(db, &c->share);
        break;
    case SETTLE_SHARE:
        store_settle(db, c->share.sequence, c->share.outcome, c->share.reason);
        break;
    case PUT_RIG:
        store_put_rig(db, &c->rig);
        break;
    case PUT_GPUS:
        gpus_store(db, c->gpus.rig, c->gpus.items, c->gpus.count);
        break;
    case REVOKE:
        store_revoke(db, c->key);
        break;
    case PUT_PAUSE:
    case END_PAUSE:
        store_put_pause(db, &c->pause, c->kind == PUT_PAUSE);
        break;
    case CONFIRM:
        c->took_effect = true;
        break;
    case ADD_GAP:
        gaps_add(db, c->gap.from, c->gap.to);
        break;
    case PUT_JOB:
        leasing_store_job(db, &c->job);
        break;
    case PUT_DOUBT:
        leasing_store_doubt(db, c->doubt);
        break;
    case RESERVE:
        c->took_effect =
            store_reserve(db, c->block.digest, c->block.least, c->block.count, &c->first);
        break;
    case ADD_ROUND:
        round_store(db, &c->round);
        break;
    }
}

void change_free(change *c) {
    if (c->kind == ADD_ROUND)
        round_free(&c->round);
    if (c->kind == PUT_GPUS)
        free(c->gpus.items);
    free(c);
}
