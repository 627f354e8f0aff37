#include "controller/work/dispatch.h"

#include "common/memory.h"
#include "controller/work/sizing.h"

/* A Want that still knows nothing of a lease this old did not cross it: the lease was lost. */
#define LONGEST_CROSSING (2 * SECOND)

static void set_job(seat *s, job *j) {
    if (j)
        job_hold(j);
    if (s->job)
        job_release(s->job);
    s->job = j;
}

void seat_want(seat *s, uint64_t newest_lease, instant now) {
    const grant *newest = s->grants.newest;
    s->engaged_until = now + 2 * LEASE_LIFETIME;
    if (newest_lease >= s->newest_lease || !newest || now - newest->issued_at > LONGEST_CROSSING)
        s->wanting = true;
}

static void disengage(seat *s) {
    set_job(s, NULL);
    s->obstacle = NULL;
    s->wanting = false;
    s->engaged_until = 0;
}

void seat_end_session(seat *s) {
    for (grant *g = s->grants.newest; g; g = g->older)
        g->state = GRANT_ENDED;
    s->newest_lease = 0;
    s->claimed_rate = 0;
    disengage(s);
}

void seat_clear(seat *s) {
    set_job(s, NULL);
    grants_clear(&s->grants);
    *s = (seat){.grants = s->grants};
}

bool seat_is_hardened(const seat *s) {
    const grant *g = s->grants.newest;
    return s->job && g && u256_compare(&g->target, &g->job->offer.target) < 0;
}

static void cancel(grant *g, bool abort_now, orders *out) {
    g->state = abort_now ? GRANT_ENDED : GRANT_FINISHING;
    out->cancels[out->cancel_count].lease = g->id;
    out->cancels[out->cancel_count++].abort_now = abort_now;
}

static void abort_dead_work(seat *s, orders *out) {
    for (grant *g = s->grants.newest; g; g = g->older) {
        if (g->state != GRANT_ENDED && !g->job->connection)
            cancel(g, true, out);
    }
}

/* Whether it is the newest job of one of the pool's connections. */
static bool is_current(const job *j, const pool *p) {
    for (size_t i = 0; i < p->connection_count; i++) {
        if (j->connection == p->connections[i])
            return connection_look(j->connection).job == j;
    }
    return false;
}

/* With no pool, all of it is. */
static void retire_outdated_work(seat *s, const pool *p, orders *out) {
    for (grant *g = s->grants.newest; g; g = g->older) {
        if (g->state == GRANT_OPEN && !(p && is_current(g->job, p)))
            cancel(g, false, out);
    }
}

/* The job that the range is from; or NULL, having noted why. */
static job *take_range(dispatcher *d, seat *s, pool *p, uint64_t wanted, instant now,
                       counter_range *range) {
    bool waiting = false;
    for (size_t i = 0; i < p->connection_count; i++) {
        job *j = connection_look(p->connections[i]).job;
        if (!j || j->leasing.spent)
            continue;
        take_result result = spaces_take(d->spaces, j, wanted, range);
        if (result == TAKE_DONE)
            return j;
        waiting |= result == TAKE_WAITING;
        if (result == TAKE_SPENT)
            faults_report(d->faults, FAULT_COUNTER_SPENT, now,
                          "pool %s: every nonce of a job is leased; the pool leaves %u bits free",
                          j->pool, header_counter_bits(&j->offer.header));
    }
    if (!waiting)
        pool_widen(d->pools, p);
    s->obstacle = waiting ? "waiting for the ledger to reserve nonces"
                          : "every nonce of its pool's jobs is leased; waiting for the next job";
    return NULL;
}

static const grant *issue(dispatcher *d, seat *s, pool *p, duration lifetime, instant now) {
    const algorithm *alg = p->config->algorithm;
    if (alg != s->algorithm) {
        s->algorithm = alg;
        s->claimed_rate = 0;
        s->proved = meter_start(now);
    }
    double rate = sizing_trusted_rate(alg, s->claimed_rate, meter_rate(&s->proved, now));
    counter_range range;
    job *j = take_range(d, s, p, sizing_lease_count(alg, rate), now, &range);
    if (!j)
        return NULL;
    grant values = {
        .id = ++d->last_lease_id,
        .first = range.first,
        .last = range.first + range.count - 1,
        .job = j,
        .roll = j->leasing.roll,
        .target = sizing_lease_target(alg, rate, d->find_interval, &j->offer.target),
        .issued_at = now,
        .expires_at = now + lifetime,
    };
    set_job(s, j);
    s->obstacle = NULL;
    s->wanting = false;
    s->newest_lease = values.id;
    return grants_add(&s->grants, &values);
}

static void supply(dispatcher *d, seat *s, pool *p, instant now, orders *out) {
    const grant *newest = s->grants.newest;
    bool outdated = newest && !is_current(newest->job, p);
    bool supplied = newest && !outdated && newest->state == GRANT_OPEN && now < newest->expires_at;
    if (supplied && !s->wanting)
        return;
    s->debt_until = MAX(s->debt_until, now);
    out->held_back = !outdated && s->debt_until - now >= LEASE_BURST * LEASE_INTERVAL;
    if (out->held_back)
        return;
    out->lease = issue(d, s, p, supplied ? 2 * LEASE_LIFETIME : LEASE_LIFETIME, now);
    if (!out->lease)
        return;
    /* A new job is not the GPU's doing: it is free, and pays for the Want that will follow. */
    s->debt_until += outdated ? -LEASE_INTERVAL : LEASE_INTERVAL;
    /* Only now, so that a GPU keeps its older work for as long as nothing replaces it. */
    retire_outdated_work(s, p, out);
}

void dispatch(dispatcher *d, seat *s, instant now, orders *out) {
    out->cancel_count = 0;
    out->lease = NULL;
    out->held_back = false;
    grants_prune(&s->grants, now);
    abort_dead_work(s, out);
    if (now >= s->engaged_until) { /* it works for another controller, or not at all */
        disengage(s);
        return;
    }
    pool *p = route_choose(d->pools, &s->able, s->job ? s->job->pool : NULL);
    if (p) {
        supply(d, s, p, now, out);
    } else {
        retire_outdated_work(s, NULL, out);
        set_job(s, NULL);
        s->obstacle = route_obstacle(d->pools, &s->able);
    }
}
