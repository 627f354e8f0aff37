#include "agent/tally.h"

#include <assert.h>

#include "common/memory.h"
#include "common/text.h"

void tally_init(tally *t, const char *device_id, instant now) {
    *t = (tally){.report = WIRE__DEVICE_REPORT__INIT, .counted_until = now};
    t->report.device = (char *)device_id;
    t->report.state = WIRE__DEVICE_STATE__IDLE;
    t->report.reason = t->reason;
    t->report.plan = t->plan;
    t->report.work = t->work_list;
    t->report.states = t->state_list;
    for (size_t i = 0; i < TALLY_STATES; i++) {
        wire__state_total__init(&t->states[i]);
        t->states[i].state = (Wire__DeviceState)i;
    }
}

void tally_set_state(tally *t, Wire__DeviceState state, const char *reason, instant now) {
    int64_t whole_ms = MAX(now - t->counted_until, 0) / MILLISECOND;
    Wire__StateTotal *total = &t->states[t->report.state];
    if (total->ms == 0 && whole_ms > 0) /* Most cards never see most states. */
        t->state_list[t->report.n_states++] = total;
    total->ms += (uint64_t)whole_ms;
    t->counted_until += whole_ms * MILLISECOND;
    t->report.state = state;
    text_printable(t->reason, sizeof t->reason, reason);
}

static Wire__WorkTotal *total_for(tally *t, const algorithm *alg) {
    for (size_t i = 0; i < t->report.n_work; i++) {
        if (t->work[i].algorithm == alg->name)
            return &t->work[i];
    }
    assert(t->report.n_work < WIRE_MOST_ALGORITHMS);
    Wire__WorkTotal *total = &t->work[t->report.n_work];
    wire__work_total__init(total);
    total->algorithm = (char *)alg->name;
    t->work_list[t->report.n_work++] = total;
    return total;
}

void tally_set_worker(tally *t, const algorithm *alg) {
    t->worker_finished = t->worker_dead_ms = t->worker_overflows = 0;
    t->plan[0] = '\0';
    t->report.rate = 0;
    t->report.algorithm = (char *)(alg ? alg->name : "");
    t->current = alg ? total_for(t, alg) : NULL;
}

static void add_growth(uint64_t *total, uint64_t *counted, uint64_t value) {
    *total += value - *counted;
    *counted = value;
}

void tally_count(tally *t, const Wire__DeviceReport *from_worker) {
    if (t->current && from_worker->n_work > 0)
        add_growth(&t->current->finished, &t->worker_finished, from_worker->work[0]->finished);
    add_growth(&t->report.dead_work_ms, &t->worker_dead_ms, from_worker->dead_work_ms);
    add_growth(&t->report.overflows, &t->worker_overflows, from_worker->overflows);
    t->report.slowest_abort_ms = MAX(t->report.slowest_abort_ms, from_worker->slowest_abort_ms);
    t->report.rate = from_worker->rate;
    text_copy(t->plan, sizeof t->plan, from_worker->plan);
}
