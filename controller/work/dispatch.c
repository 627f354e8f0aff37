#include "controller/work/dispatch.h"

#include <string.h>

#include "common/memory.h"
#include "controller/model/target.h"
#include "controller/work/placement.h"
#include "controller/work/sizing.h"

/* A Want that still knows nothing of a lease this old did not cross it: the lease was lost. */
#define LONGEST_CROSSING (2 * SECOND)

/* A GPU is slow, beside the fast card that its first leases are made for, at this much less. */
enum { SLOW_DIVISOR = 4 };

/* A lease is replaced when the budget wants a target this many times as hard, or as easy. */
enum { RETARGET_FACTOR = 2 };

/* A GPU that has proved this many times the rate that it claims gets harder targets. */
enum { MAX_UNDERSTATEMENT = 8 };

/* However small its leases are, a GPU pays this part of LEASE_INTERVAL for each. */
#define LEAST_COST (1.0 / 16)

static void set_job(seat *s, job *j, double load) {
    if (j)
        job_hold(j)->leasing.load += load;
    if (s->job) {
        s->job->leasing.load -= s->load;
        job_release(s->job);
    }
    s->job = j;
    s->load = load;
    if (!j)
        budget_leave(&s->part);
}

void seat_want(seat *s, uint64_t newest_lease, instant now) {
    s->engaged_until = now + 2 * LEASE_LIFETIME;
    if (newest_lease >= s->newest_lease || !s->grants.newest ||
        now - s->leased_at > LONGEST_CROSSING)
        s->wanting = true;
}

static void disengage(seat *s) {
    set_job(s, NULL, 0);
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
    set_job(s, NULL, 0);
    grants_clear(&s->grants);
    *s = (seat){.grants = s->grants, .fee = s->fee};
}

double seat_rate(const seat *s, const algorithm *alg, instant now) {
    return alg == s->algorithm
               ? sizing_trusted_rate(alg, s->claimed_rate, meter_rate(&s->proved, now))
               : sizing_trusted_rate(alg, 0, 0);
}

bool seat_pays_fee(const seat *s) {
    return s->job && s->grants.newest && s->grants.newest->purpose == FOR_FEE;
}

bool seat_is_hardened(const seat *s) {
    const grant *g = s->grants.newest;
    return s->job && g && u256_compare(&g->target, &g->job->offer.target) < 0;
}

static void cancel(grant *g, bool abort_now, instant now, orders *out) {
    g->expires_at = MIN(g->expires_at, now);
    g->state = abort_now ? GRANT_ENDED : GRANT_FINISHING;
    out->cancels[out->cancel_count].lease = g->id;
    out->cancels[out->cancel_count++].abort_now = abort_now;
}

static void abort_dead_work(dispatcher *d, seat *s, instant now, orders *out) {
    bool all_ended = true;
    for (grant *g = s->grants.newest; g != s->grants.settled; g = g->older) {
        if (g->state != GRANT_ENDED && (!g->job->connection || history_check(d->history, g->job)))
            cancel(g, true, now, out);
        all_ended &= g->state == GRANT_ENDED;
    }
    if (all_ended)
        s->grants.settled = s->grants.newest;
}

/* Whether it has that purpose, and the newest job of one of the pool's connections. */
static bool is_current(const grant *g, const posting *post) {
    const job *j = g->job;
    return j->connection && connection_look(j->connection).job == j &&
           g->purpose == post->purpose && strcmp(j->pool, post->pool->config->name) == 0;
}

/* A slow device would take minutes over such a lease, and never meet its target. */
static bool is_oversized(const grant *g, const seat *s) {
    return g->guessed && s->claimed_rate > 0 &&
           s->claimed_rate < g->job->algorithm->card_rate / SLOW_DIVISOR;
}

/* Its shares would swamp the verifiers for as long as it lasts, or it gives up shares for nothing.
 */
static bool is_mistargeted(const dispatcher *d, const grant *g, const seat *s) {
    if (!s->part.home || g->job != s->job)
        return false;
    const u256 *pool_target = &g->job->offer.target;
    bool is_behind = budget_is_behind(&d->budget);
    if (!is_behind && u256_compare(&g->target, pool_target) >= 0)
        return false;
    u256 due = budget_target(&s->part, s->algorithm, d->find_interval, pool_target);
    double has = target_difficulty(&g->target);
    double wants = target_difficulty(&due);
    return is_behind ? wants > RETARGET_FACTOR * MAX(has, target_difficulty(pool_target))
                     : has > RETARGET_FACTOR * wants;
}

static bool is_unfit(const dispatcher *d, const grant *g, const seat *s) {
    return is_oversized(g, s) || is_mistargeted(d, g, s);
}

/* With no pool, all of it is. */
static void retire_outdated_work(const dispatcher *d, seat *s, const posting *post, instant now,
                                 orders *out) {
    for (grant *g = s->grants.newest; g != s->grants.settled; g = g->older) {
        if (g->state == GRANT_OPEN && (!post->pool || !is_current(g, post) || is_unfit(d, g, s)))
            cancel(g, false, now, out);
    }
}

/* On a new job the whole farm needs a lease at once. Short ones fit in this start's lane, and give
 * the disk time to reserve more. */
static draft size_lease(const seat *s, const algorithm *alg, bool starts_job, instant now) {
    double rate = seat_rate(s, alg, now);
    bool is_short = !alg->is_slow && (starts_job || alg != s->algorithm || s->claimed_rate == 0);
    return (draft){.rate = rate,
                   .wanted = sizing_lease_count(alg, is_short ? rate / SHORT_LEASE_DIVISOR : rate)};
}

static u256 lease_target(const dispatcher *d, const seat *s, const draft *next, instant now) {
    const job *j = next->job;
    if (next->load > 0 && next->load == j->offer.shares_per_second)
        return sizing_target_for(j->algorithm, next->rate, next->load);
    if (j->algorithm->is_slow)
        return budget_target(&s->part, j->algorithm, d->find_interval, &j->offer.target);
    /* Else a false claim would fill the ledger with easy proofs. */
    double rate = MAX(next->rate, meter_settled_rate(&s->proved, now) / MAX_UNDERSTATEMENT);
    return sizing_lease_target(j->algorithm, rate, d->find_interval, &j->offer.target);
}

static void enter_budget(dispatcher *d, seat *s, const job *j, instant now) {
    budget_advance(&d->budget, now);
    if (j->algorithm->is_slow)
        budget_enter(&d->budget, &s->part, seat_rate(s, j->algorithm, now),
                     meter_rate(&s->proved, now), &j->offer.target);
    else
        budget_leave(&s->part);
}

static const grant *issue(dispatcher *d, seat *s, const draft *next, duration lifetime,
                          instant now) {
    job *j = next->job;
    if (j->algorithm != s->algorithm) {
        s->algorithm = j->algorithm;
        s->claimed_rate = 0;
        s->proved = meter_start(now);
    }
    enter_budget(d, s, j, now);
    uint64_t first = next->range.first & header_last_counter(&j->offer.header);
    grant values = {
        .id = ++d->last_lease_id,
        .first = first,
        .last = first + next->range.count - 1,
        .job = j,
        .purpose = next->purpose,
        .roll = j->offer.roll_bits ? next->range.first >> header_counter_bits(&j->offer.header) : 0,
        .target = lease_target(d, s, next, now),
        .expires_at = now + lifetime,
        .guessed = s->claimed_rate == 0,
    };
    set_job(s, j, next->load);
    s->connection_index = next->connection_index;
    s->obstacle = NULL;
    s->lacks_room_since = 0;
    s->wanting = false;
    s->newest_lease = values.id;
    s->leased_at = now;
    return grants_add(&s->grants, &d->store, &values);
}

static void supply(dispatcher *d, seat *s, const posting *post, instant now, orders *out) {
    const grant *newest = s->grants.newest;
    bool outdated = newest && !is_current(newest, post);
    bool supplied = newest && !outdated && newest->state == GRANT_OPEN &&
                    now < newest->expires_at && !is_unfit(d, newest, s);
    if (supplied && !s->wanting) {
        if (s->part.home)
            retire_outdated_work(d, s, post, now, out);
        return;
    }
    s->debt_until = MAX(s->debt_until, now);
    out->held_back = !outdated && s->debt_until - now >= LEASE_BURST * LEASE_INTERVAL;
    if (out->held_back)
        return;
    draft next = size_lease(s, post->pool->config->algorithm, outdated, now);
    next.purpose = post->purpose;
    if (!placement_take_range(d, s, post, now, &next))
        return;
    out->lease = issue(d, s, &next, supplied ? 2 * LEASE_LIFETIME : LEASE_LIFETIME, now);
    /* A new job is not the GPU's doing: it is free, and pays for the Want that will follow. Nor is
     * a short counter, whose small leases cost less. */
    double cost = MAX((double)next.range.count / (double)next.wanted, LEAST_COST);
    s->debt_until += outdated ? -LEASE_INTERVAL : (duration)(cost * LEASE_INTERVAL);
    /* Only now, so that a GPU keeps its older work for as long as nothing replaces it. */
    retire_outdated_work(d, s, post, now, out);
}

/* `own` is the owner's pool that it would work for, or NULL. Returns the farm's pool that it must
 * work for instead, or NULL. */
static pool *take_fee(dispatcher *d, seat *s, const pool *own, instant now) {
    if (s->able.fee_percent == 0) {
        if (s->able.own_count > 0 || !s->able.shuns_farm) /* else its owner may be misspelt */
            fee_waive(&s->fee);
        return NULL;
    }
    const algorithm *alg = own ? own->config->algorithm : NULL;
    pool *collector = own ? placement_for_fee(d, s, own, now) : NULL;
    const fee_situation gpu = {alg, collector != NULL,
                               s->algorithm == alg ? s->grants.newest : NULL, s->claimed_rate,
                               &s->proved};
    return fee_review(&s->fee, &gpu, now) ? collector : NULL;
}

/* Fees go over the shared connections, so that they take none from the farm's own rigs. */
static posting choose_posting(dispatcher *d, seat *s, instant now) {
    posting post = s->barred ? (posting){0} : placement_choose(d, s, now);
    pool *collector = take_fee(d, s, post.purpose == FOR_OWNER ? post.pool : NULL, now);
    return collector ? (posting){collector, FOR_FEE, NULL} : post;
}

void dispatch(dispatcher *d, seat *s, instant now, orders *out) {
    out->cancel_count = 0;
    out->lease = NULL;
    out->held_back = false;
    const char *evasion = fee_suspicion(&s->fee);
    out->fee_suspicion = evasion != s->fee_suspicion ? evasion : NULL;
    s->fee_suspicion = evasion;
    /* A GPU that mines does this when it asks, and not while the whole farm waits for a job. */
    grants_tidy(&s->grants, s->job && !s->wanting ? LEASE_LIFETIME : 5 * SECOND, now);
    abort_dead_work(d, s, now, out);
    if (now >= s->engaged_until) { /* it works for another controller, or not at all */
        disengage(s);
        return;
    }
    if (s->part.home)
        enter_budget(d, s, s->job, now);
    const posting post = choose_posting(d, s, now);
    if (post.pool) {
        supply(d, s, &post, now, out);
    } else {
        retire_outdated_work(d, s, &post, now, out);
        set_job(s, NULL, 0);
        s->obstacle = route_obstacle(d->pools, &s->able);
    }
}
