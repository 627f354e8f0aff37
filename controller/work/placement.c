#include "controller/work/placement.h"

#include <string.h>

#include "common/memory.h"
#include "controller/model/target.h"
#include "controller/work/sizing.h"

/* For another connection to open, before a GPU goes on to the next pool. */
#define PATIENCE (2 * SECOND)

/* A pool can take the load with this much to spare. */
#define MARGIN 1.25

/* In the order in which they explain an idle GPU. */
typedef enum {
    LACK_NOTHING,
    LACK_CONNECTION,
    LACK_HISTORY, /* the job's `leasing.obstacle` says what */
    LACK_NONCES,
    LACK_REQUESTS,
    LACK_DISK,
} lack;

/* The places where a GPU can get a job of that pool are, in the order to try them: its rig's own
 * connection, then the shared ones from the one that it last had. */
static size_t place_count(const posting *post) {
    return (post->own != NULL) + post->pool->connection_count;
}

static size_t shared_index(const seat *s, const posting *post, size_t place) {
    size_t step = post->own && place > 0 ? place - 1 : place;
    return (s->connection_index + step) % post->pool->connection_count;
}

static job *job_at(const seat *s, const posting *post, size_t place) {
    if (post->own && place == 0)
        return connection_look(post->own).job;
    return connection_look(post->pool->connections[shared_index(s, post, place)]).job;
}

/* The shares a second that it would add to the job's connection; 0 where that has no limit. */
static double added_load(const seat *s, const job *j, instant now) {
    if (j->offer.shares_per_second == 0)
        return 0;
    double rate = seat_rate(s, j->algorithm, now);
    return MIN(sizing_share_rate(j->algorithm, rate, &j->offer.target), j->offer.shares_per_second);
}

static lack lack_at(dispatcher *d, const seat *s, job *j, instant now) {
    if (!j)
        return LACK_CONNECTION;
    if (history_check(d->history, j))
        return LACK_HISTORY;
    if (j->leasing.spent)
        return LACK_NONCES;
    double others = j->leasing.load - (s->job == j ? s->load : 0);
    double limit = j->offer.shares_per_second;
    if (limit > 0 && others + added_load(s, j, now) > limit * (1 + 1e-9))
        return LACK_REQUESTS;
    return spaces_lack_disk(d->spaces, j) ? LACK_DISK : LACK_NOTHING;
}

static void widen(dispatcher *d, pool *p, lack what) {
    if (what == LACK_NONCES)
        pool_widen(d->pools, p, "its nonces are spent");
    else if (what == LACK_REQUESTS)
        pool_widen(d->pools, p, "its limit on shares is reached");
}

static bool works_for(const seat *s, const pool *p) {
    return s->job && strcmp(s->job->pool, p->config->name) == 0;
}

static bool is_supplied(const seat *s, const pool *p) {
    return !s->wanting && works_for(s, p) && s->job->connection &&
           connection_look(s->job->connection).job == s->job && s->grants.newest &&
           s->grants.newest->state == GRANT_OPEN;
}

/* A GPU that works elsewhere has no reason to wait. */
static bool has_room(dispatcher *d, seat *s, const posting *post, instant now) {
    if (is_supplied(s, post->pool))
        return true;
    lack worst = LACK_NOTHING;
    for (size_t place = 0; place < place_count(post); place++) {
        lack what = lack_at(d, s, job_at(s, post, place), now);
        if (what == LACK_NOTHING)
            return true;
        worst = MAX(worst, what);
    }
    if (worst == LACK_HISTORY || worst == LACK_DISK)
        return false;
    widen(d, post->pool, worst);
    if (s->job && !works_for(s, post->pool))
        return false;
    if (s->lacks_room_since == 0)
        s->lacks_room_since = now;
    return now - s->lacks_room_since < PATIENCE;
}

static bool is_owners(const dispatcher *d, const seat *s, const pool *p) {
    const pool *first = d->pools->items + s->able.first_own;
    return p >= first && p < first + s->able.own_count;
}

static posting post_at(dispatcher *d, const seat *s, pool *p, instant now) {
    return (posting){p, is_owners(d, s, p) ? FOR_OWNER : FOR_FARM,
                     pool_connect_rig(d->pools, p, &s->able.worker, now)};
}

/* Leaves `p` out of `able`, and returns the best of the rest. */
static pool *skip(dispatcher *d, const seat *s, fitness *able, const pool *p) {
    size_t index = (size_t)(p - d->pools->items);
    if (is_owners(d, s, p))
        able->own_unmatched |= UINT64_C(1) << (index - able->first_own);
    else
        able->unmatched |= UINT64_C(1) << index;
    return route_choose(d->pools, able, s->job ? s->job->pool : NULL);
}

static bool can_take_load(const dispatcher *d, const seat *s, const pool *p, instant now) {
    const job *j = NULL;
    for (size_t i = 0; i < p->connection_count && !j; i++)
        j = connection_look(p->connections[i]).job;
    if (!j)
        return false;
    double limit = j->offer.shares_per_second ? j->offer.shares_per_second : MOST_FINDS_PER_SECOND;
    double rate = seat_rate(s, j->algorithm, now);
    return MARGIN * sizing_share_rate(j->algorithm, rate, &j->offer.target) <= limit &&
           (!j->algorithm->is_slow ||
            MARGIN * budget_full_difficulty(&d->budget) <= target_difficulty(&j->offer.target));
}

/* Only a spare that pays the same wallet for the same work is sure to be the better. One that is
 * too easy as well is asked for the same difficulty. */
static posting relieve(dispatcher *d, seat *s, fitness *able, posting easy, instant now) {
    for (pool *p = easy.pool; (p = skip(d, s, able, p));) {
        if (p->algorithm_index != easy.pool->algorithm_index ||
            p->config->url.scheme == SCHEME_PRACTICE ||
            is_owners(d, s, p) != is_owners(d, s, easy.pool))
            continue;
        if (!can_take_load(d, s, p, now)) {
            p->overload.asked_difficulty =
                MAX(p->overload.asked_difficulty, easy.pool->overload.asked_difficulty);
            continue;
        }
        posting spare = post_at(d, s, p, now);
        if (has_room(d, s, &spare, now))
            return spare;
    }
    return easy;
}

posting placement_choose(dispatcher *d, seat *s, instant now) {
    pool *best = route_choose(d->pools, &s->able, s->job ? s->job->pool : NULL);
    if (!best)
        return (posting){0};
    fitness able = s->able;
    for (pool *p = best; p; p = skip(d, s, &able, p)) {
        posting post = post_at(d, s, p, now);
        if (!has_room(d, s, &post, now))
            continue;
        bool too_easy = p->overload.is_avoided && !can_take_load(d, s, p, now);
        return too_easy ? relieve(d, s, &able, post, now) : post;
    }
    return post_at(d, s, best, now);
}

/* route_fee() falls back on the pools that `able` leaves out, so it ends by repeating one. */
pool *placement_for_fee(dispatcher *d, seat *s, const pool *own, instant now) {
    fitness able = s->able;
    for (uint64_t tried = 0;;) {
        pool *p = route_fee(d->pools, &able, own, s->job ? s->job->pool : NULL);
        uint64_t bit = p ? UINT64_C(1) << (p - d->pools->items) : 0;
        if (!p || tried & bit)
            return NULL;
        if (has_room(d, s, &(posting){p, FOR_FEE, NULL}, now))
            return p;
        tried |= bit;
        able.unmatched |= bit;
    }
}

static void note_obstacle(seat *s, lack what, const char *left_alone) {
    const char *const texts[] = {
        [LACK_CONNECTION] = "waiting for a connection to its pool",
        [LACK_HISTORY] = left_alone,
        [LACK_NONCES] = "every nonce of its pool's jobs is leased; waiting for the next job",
        [LACK_REQUESTS] = ("its pool's connections carry all the shares that the pool allows; "
                           "waiting for another, up to max_connections"),
        [LACK_DISK] = "waiting for the ledger to reserve nonces",
    };
    s->obstacle = texts[what];
}

static lack take_from(dispatcher *d, const seat *s, job *j, instant now, draft *next) {
    lack what = lack_at(d, s, j, now);
    if (what != LACK_NOTHING)
        return what;
    take_result result = spaces_take(d->spaces, j, next->wanted, &next->range);
    if (result == TAKE_SPENT)
        faults_report(d->faults, FAULT_COUNTER_SPENT, now,
                      "pool %s: every nonce of a job is leased; the pool leaves %u bits free",
                      j->pool, job_bits(j));
    return result == TAKE_DONE ? LACK_NOTHING : result == TAKE_SPENT ? LACK_NONCES : LACK_DISK;
}

bool placement_take_range(dispatcher *d, seat *s, const posting *post, instant now, draft *next) {
    lack worst = LACK_CONNECTION;
    const char *left_alone = NULL;
    for (size_t place = 0; place < place_count(post); place++) {
        job *j = job_at(s, post, place);
        lack what = take_from(d, s, j, now, next);
        if (what == LACK_NOTHING) {
            next->job = j;
            next->connection_index = shared_index(s, post, place);
            next->load = added_load(s, j, now);
            return true;
        }
        worst = MAX(worst, what);
        if (what == LACK_HISTORY)
            left_alone = j->leasing.obstacle;
        /* The disk is quick, and the share should count for this worker. */
        if (what == LACK_DISK && post->own && place == 0 && !j->leasing.lacks_disk)
            break;
    }
    widen(d, post->pool, worst);
    note_obstacle(s, worst, left_alone);
    return false;
}
