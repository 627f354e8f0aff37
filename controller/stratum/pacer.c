#include "controller/stratum/pacer.h"

#include "common/memory.h"

/* Requests bunch up on their way. Both leave room for that in a bucket of five: the first after a
 * short delay, the second after a stall of any length. */
enum { BURST = 3, MAX_UNANSWERED = 4 };

#define STEADY_LOAD (5.0 / 6)

double pacer_steady_rate(const pacer *p) {
    return STEADY_LOAD * p->per_second;
}

void pacer_start(pacer *p, instant now) {
    p->turns = 1;
    p->advanced_at = now;
}

void pacer_advance(pacer *p, instant now) {
    p->turns = MIN(p->turns + p->per_second * (double)(now - p->advanced_at) / SECOND, BURST);
    p->advanced_at = now;
}

void pacer_add(pacer *p, const paced_share *share, actions *out) {
    if (p->count < MAX_PACED_SHARES)
        p->waiting[(p->oldest + p->count++) % MAX_PACED_SHARES] = *share;
    else
        actions_withhold(out, share->request, OUTCOME_LOCAL,
                         "not sent: the pool's limit on requests was reached");
}

bool pacer_take_turn(pacer *p) {
    if (p->per_second == 0)
        return true;
    if (p->turns < 1 || p->unanswered >= MAX_UNANSWERED)
        return false;
    p->turns--;
    return true;
}

static const paced_share *take_oldest(pacer *p) {
    const paced_share *share = &p->waiting[p->oldest];
    p->oldest = (p->oldest + 1) % MAX_PACED_SHARES;
    p->count--;
    return share;
}

void pacer_release(pacer *p, void (*send)(void *context, const paced_share *share, actions *out),
                   void *context, actions *out) {
    while (p->count > 0 && pacer_take_turn(p)) {
        p->unanswered++;
        send(context, take_oldest(p), out);
    }
}

void pacer_answered(pacer *p) {
    p->unanswered -= p->unanswered > 0;
}

void pacer_drop_waiting(pacer *p, actions *out) {
    while (p->count > 0)
        actions_withhold(out, take_oldest(p)->request, OUTCOME_STALE,
                         "not sent: its job ended while it waited its turn");
}
