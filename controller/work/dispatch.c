#include "controller/work/dispatch.h"

#include <string.h>

#include "common/memory.h"
#include "controller/work/sizing.h"

/* A Want that still knows nothing of a lease this old did not cross it: the lease was lost. */
#define LONGEST_CROSSING (2 * SECOND)

/* A GPU is slow, beside the fast card that its first leases are made for, at this much less. */
enum { SLOW_DIVISOR = 4 };

/* However small its leases are, a GPU pays this part of LEASE_INTERVAL for each. */
#define LEAST_COST (1.0 / 16)

/* Where a GPU should be working. */
typedef struct {
    pool *pool; /* NULL for nowhere */
    lease_purpose purpose;
    connection *own; /* its rig's, or NULL */
} posting;

/* One lease, while it is being worked out. */
typedef struct {
    double rate;
    uint64_t wanted;
    job *job;
    lease_purpose purpose;
    size_t connection_index;
    double load;
    counter_range range;
} draft;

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

void seat_take_find(seat *s, const grant *source, double work, const u256 *score) {
    fee_take_find(&s->fee, s->able.fee_percent, source, work, score);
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

static void abort_dead_work(seat *s, instant now, orders *out) {
    bool all_ended = true;
    for (grant *g = s->grants.newest; g != s->grants.settled; g = g->older) {
        if (g->state != GRANT_ENDED && !g->job->connection)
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

/* With no pool, all of it is. */
static void retire_outdated_work(seat *s, const posting *post, instant now, orders *out) {
    for (grant *g = s->grants.newest; g != s->grants.settled; g = g->older) {
        if (g->state == GRANT_OPEN && (!post->pool || !is_current(g, post) || is_oversized(g, s)))
            cancel(g, false, now, out);
    }
}

/* Whether the job's connection can carry this GPU's shares too. Sets the draft's load. */
static bool has_room(const job *j, const seat *s, draft *next) {
    double limit = j->offer.shares_per_second;
    next->load = 0;
    if (limit == 0)
        return true;
    next->load = MIN(sizing_share_rate(j->algorithm, next->rate, &j->offer.target), limit);
    double others = j->leasing.load - (s->job == j ? s->load : 0);
    return others + next->load <= limit * (1 + 1e-9);
}

static void note_obstacle(dispatcher *d, seat *s, pool *p, bool waiting, bool crowded) {
    if (waiting) {
        s->obstacle = "waiting for the ledger to reserve nonces";
    } else if (crowded) {
        pool_widen(d->pools, p, "its limit on shares is reached");
        s->obstacle = "its pool's connections carry all the shares that the pool allows; waiting "
                      "for another, up to max_connections";
    } else {
        pool_widen(d->pools, p, "its nonces are spent");
        s->obstacle = "every nonce of its pool's jobs is leased; waiting for the next job";
    }
}

/* Tries its rig's own connection, and then the shared ones from the one that it last had. Returns
 * false, having noted why, when none will do. */
static bool take_range(dispatcher *d, seat *s, const posting *post, instant now, draft *next) {
    pool *p = post->pool;
    size_t first_shared = post->own != NULL;
    bool waiting = false;
    bool crowded = false;
    bool live = false;
    for (size_t i = 0; i < first_shared + p->connection_count; i++) {
        bool is_own = i < first_shared;
        next->connection_index =
            (s->connection_index + (is_own ? 0 : i - first_shared)) % p->connection_count;
        job *j = next->job =
            connection_look(is_own ? post->own : p->connections[next->connection_index]).job;
        live |= j != NULL;
        if (!j || j->leasing.spent)
            continue;
        if (!has_room(j, s, next)) {
            crowded = true;
            continue;
        }
        take_result result = spaces_take(d->spaces, j, next->wanted, &next->range);
        if (result == TAKE_DONE)
            return true;
        waiting |= result == TAKE_WAITING;
        if (waiting && is_own) /* the disk is quick, and the share should count for this worker */
            break;
        if (result == TAKE_SPENT)
            faults_report(d->faults, FAULT_COUNTER_SPENT, now,
                          "pool %s: every nonce of a job is leased; the pool leaves %u bits free",
                          j->pool, job_bits(j));
    }
    if (live)
        note_obstacle(d, s, p, waiting, crowded);
    else
        s->obstacle = "waiting for a connection to its pool";
    return false;
}

/* On a new job the whole farm needs a lease at once. Short ones fit in this start's lane, and give
 * the disk time to reserve more. */
static draft size_lease(seat *s, const algorithm *alg, bool starts_job, instant now) {
    if (alg != s->algorithm) {
        s->algorithm = alg;
        s->claimed_rate = 0;
        s->proved = meter_start(now);
    }
    double rate = sizing_trusted_rate(alg, s->claimed_rate, meter_rate(&s->proved, now));
    bool is_short = !alg->is_slow && (starts_job || s->claimed_rate == 0);
    return (draft){.rate = rate,
                   .wanted = sizing_lease_count(alg, is_short ? rate / SHORT_LEASE_DIVISOR : rate)};
}

static u256 lease_target(const dispatcher *d, const draft *next) {
    const job *j = next->job;
    if (next->load > 0 && next->load == j->offer.shares_per_second)
        return sizing_target_for(j->algorithm, next->rate, next->load);
    if (j->algorithm->is_slow)
        return budget_target(&d->budget, j->algorithm, next->rate, d->find_interval,
                             &j->offer.target);
    return sizing_lease_target(j->algorithm, next->rate, d->find_interval, &j->offer.target);
}

static const grant *issue(dispatcher *d, seat *s, const draft *next, duration lifetime,
                          instant now) {
    job *j = next->job;
    budget_enter(&d->budget, &s->part, j->algorithm, next->rate, &j->offer.target);
    uint64_t first = next->range.first & header_last_counter(&j->offer.header);
    grant values = {
        .id = ++d->last_lease_id,
        .first = first,
        .last = first + next->range.count - 1,
        .job = j,
        .purpose = next->purpose,
        .roll = j->offer.roll_bits ? next->range.first >> header_counter_bits(&j->offer.header) : 0,
        .target = lease_target(d, next),
        .expires_at = now + lifetime,
        .guessed = s->claimed_rate == 0,
    };
    set_job(s, j, next->load);
    s->connection_index = next->connection_index;
    s->obstacle = NULL;
    s->wanting = false;
    s->newest_lease = values.id;
    s->leased_at = now;
    return grants_add(&s->grants, &d->store, &values);
}

static void supply(dispatcher *d, seat *s, const posting *post, instant now, orders *out) {
    const grant *newest = s->grants.newest;
    bool outdated = newest && !is_current(newest, post);
    bool supplied = newest && !outdated && newest->state == GRANT_OPEN &&
                    now < newest->expires_at && !is_oversized(newest, s);
    if (supplied && !s->wanting)
        return;
    s->debt_until = MAX(s->debt_until, now);
    out->held_back = !outdated && s->debt_until - now >= LEASE_BURST * LEASE_INTERVAL;
    if (out->held_back)
        return;
    draft next = size_lease(s, post->pool->config->algorithm, outdated, now);
    next.purpose = post->purpose;
    if (!take_range(d, s, post, now, &next))
        return;
    out->lease = issue(d, s, &next, supplied ? 2 * LEASE_LIFETIME : LEASE_LIFETIME, now);
    /* A new job is not the GPU's doing: it is free, and pays for the Want that will follow. Nor is
     * a short counter, whose small leases cost less. */
    double cost = MAX((double)next.range.count / (double)next.wanted, LEAST_COST);
    s->debt_until += outdated ? -LEASE_INTERVAL : (duration)(cost * LEASE_INTERVAL);
    /* Only now, so that a GPU keeps its older work for as long as nothing replaces it. */
    retire_outdated_work(s, post, now, out);
}

/* `own` is the owner's pool that it would work for, or NULL. Returns the farm's pool that it must
 * work for instead, or NULL. */
static pool *take_fee(dispatcher *d, seat *s, const pool *own, const char *current, instant now) {
    if (s->able.fee_percent == 0) {
        if (s->able.own_count > 0 || !s->able.shuns_farm) /* else its owner may be misspelt */
            fee_waive(&s->fee);
        return NULL;
    }
    const algorithm *alg = own ? own->config->algorithm : NULL;
    pool *collector = own ? route_fee(d->pools, &s->able, own, current) : NULL;
    const fee_situation gpu = {alg, collector != NULL,
                               s->algorithm == alg ? s->grants.newest : NULL, s->claimed_rate,
                               &s->proved};
    return fee_review(&s->fee, &gpu, now) ? collector : NULL;
}

/* Fees go over the shared connections, so that they take none from the farm's own rigs. */
static posting choose_posting(dispatcher *d, seat *s, instant now) {
    const char *current = s->job ? s->job->pool : NULL;
    pool *p = s->paused || s->barred ? NULL : route_choose(d->pools, &s->able, current);
    bool is_owners = p && p >= d->pools->items + config_farm_pool_count(d->pools->config);
    connection *own = p ? pool_connect_rig(d->pools, p, &s->able.worker, now) : NULL;
    pool *collector = take_fee(d, s, is_owners ? p : NULL, current, now);
    if (collector)
        return (posting){collector, FOR_FEE, NULL};
    return (posting){p, is_owners ? FOR_OWNER : FOR_FARM, own};
}

void dispatch(dispatcher *d, seat *s, instant now, orders *out) {
    out->cancel_count = 0;
    out->lease = NULL;
    out->held_back = false;
    const char *suspicion = fee_suspicion(&s->fee);
    out->fee_suspicion = suspicion != s->fee_suspicion ? suspicion : NULL;
    s->fee_suspicion = suspicion;
    /* A GPU that mines does this when it asks, and not while the whole farm waits for a job. */
    grants_tidy(&s->grants, s->job && !s->wanting ? LEASE_LIFETIME : 5 * SECOND, now);
    abort_dead_work(s, now, out);
    if (now >= s->engaged_until) { /* it works for another controller, or not at all */
        disengage(s);
        return;
    }
    const posting post = choose_posting(d, s, now);
    if (post.pool) {
        supply(d, s, &post, now, out);
    } else {
        retire_outdated_work(s, &post, now, out);
        set_job(s, NULL, 0);
        s->obstacle = route_obstacle(d->pools, &s->able);
    }
}
