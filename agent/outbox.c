#include "agent/outbox.h"

#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "common/text.h"

typedef struct {
    bool waiting;
    lease_origin origin;
    instant due;
    char device[WIRE_DEVICE_ID_SIZE], algorithm[WIRE_ALGORITHM_SIZE];
    uint64_t counter, score, earlier_instance, earlier_number;
    uint32_t proof[WIRE_LONGEST_PROOF];
    size_t proof_size;
} kept_find;

struct outbox {
    uint64_t oldest, next; /* every waiting find's number is in this range, without its end */
    uint64_t dropped;
    kept_find finds[OUTBOX_CAPACITY];
};

outbox *outbox_open(void) {
    outbox *box = must_alloc(1, sizeof *box);
    box->oldest = box->next = 1;
    return box;
}

void outbox_close(outbox **box) {
    free(*box);
    *box = NULL;
}

static bool waits_for(const outbox *box, uint64_t number, size_t controller) {
    const kept_find *kept = &box->finds[number % OUTBOX_CAPACITY];
    return kept->waiting && kept->origin.controller == controller;
}

static void release(outbox *box, uint64_t number) {
    box->finds[number % OUTBOX_CAPACITY].waiting = false;
    while (box->oldest < box->next && !box->finds[box->oldest % OUTBOX_CAPACITY].waiting)
        box->oldest++;
}

void outbox_add(outbox *box, const lease_origin *origin, const Wire__Find *found) {
    if (box->next - box->oldest == OUTBOX_CAPACITY) {
        release(box, box->oldest);
        box->dropped++;
    }
    kept_find *kept = &box->finds[box->next++ % OUTBOX_CAPACITY];
    *kept = (kept_find){.waiting = true,
                        .origin = *origin,
                        .counter = found->counter,
                        .score = found->score,
                        .earlier_instance = found->earlier_instance,
                        .earlier_number = found->earlier_number,
                        .proof_size = found->n_proof};
    text_copy(kept->device, sizeof kept->device, found->device);
    text_copy(kept->algorithm, sizeof kept->algorithm, found->algorithm);
    if (found->n_proof > 0)
        memcpy(kept->proof, found->proof, found->n_proof * sizeof kept->proof[0]);
}

void outbox_count_dropped(outbox *box) {
    box->dropped++;
}

void outbox_acknowledge(outbox *box, size_t controller, uint64_t number) {
    if (number >= box->oldest && number < box->next && waits_for(box, number, controller))
        release(box, number);
}

void outbox_flush(outbox *box, size_t controller, instant now, outbox_sender *send, void *context) {
    for (uint64_t number = box->oldest; number < box->next; number++) {
        kept_find *kept = &box->finds[number % OUTBOX_CAPACITY];
        if (!waits_for(box, number, controller) || kept->due > now)
            continue;
        Wire__Find found = WIRE__FIND__INIT;
        found.number = number;
        found.start_number = kept->origin.start_number;
        found.lease = kept->origin.id;
        found.device = kept->device;
        found.algorithm = kept->algorithm;
        found.counter = kept->counter;
        found.score = kept->score;
        found.earlier_instance = kept->earlier_instance;
        found.earlier_number = kept->earlier_number;
        found.proof = kept->proof;
        found.n_proof = kept->proof_size;
        if (!send(context, &found))
            return;
        kept->due = now + OUTBOX_RESEND_INTERVAL;
    }
}

void outbox_rewind(outbox *box, size_t controller) {
    for (uint64_t number = box->oldest; number < box->next; number++) {
        if (waits_for(box, number, controller))
            box->finds[number % OUTBOX_CAPACITY].due = 0;
    }
}

size_t outbox_waiting(const outbox *box, size_t controller) {
    size_t count = 0;
    for (uint64_t number = box->oldest; number < box->next; number++)
        count += waits_for(box, number, controller);
    return count;
}

uint64_t outbox_dropped(const outbox *box) {
    return box->dropped;
}
