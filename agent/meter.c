#include "agent/meter.h"

#include <string.h>

#define LONGEST_WAIT (2 * SECOND)

void meter_update(meter *m, uint64_t finished, bool working, instant now) {
    if (m->working) {
        m->busy += now - m->now;
        m->last_busy = now;
    }
    m->now = now;
    m->working = working;
    if (m->count == 0)
        m->count = 1; /* The first sample is the start: nothing finished, in no time. */
    if (finished == m->latest.finished)
        return;
    m->latest = (meter_sample){finished, m->busy};
    if (m->busy - m->samples[m->count - 1].busy < SECOND)
        return;
    if (m->count == METER_SAMPLES)
        memmove(m->samples, m->samples + 1, --m->count * sizeof m->samples[0]);
    m->samples[m->count++] = m->latest;
}

double meter_rate(const meter *m) {
    duration span = m->latest.busy - m->samples[0].busy;
    if (span == 0 || (!m->working && m->now - m->last_busy > LONGEST_WAIT))
        return 0;
    duration overdue = m->busy - m->latest.busy;
    if (overdue > span)
        span += overdue;
    return (double)(m->latest.finished - m->samples[0].finished) * SECOND / (double)span;
}
