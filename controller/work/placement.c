#include "controller/work/placement.h"

#include <string.h>

#include "common/memory.h"
#include "controller/model/target.h"
#include "controller/work/sizing.h"

/* For another connection to open, before a GPU goes on to the next pool. */
#define PATIENCE (2 * SECOND)

/* A pool can take the load with this much to spare. */
#define MARGIN 1.25

size_t placement_count(const posting *post) {
    return (post->own != NULL) + post->pool->connection_count;
}

size_t placement_shared_index(const seat *s, const posting *post, size_t place) {
    size_t step = post->own && place > 0 ? place - 1 : place;
    return (s->connection_index + step) % post->pool->connection_count;
}

job *placement_job(const seat *s, const posting *post, size_t place) {
    if (post->own && place == 0)
        return connection_look(post->own).job;
    return connection_look(post->pool->connections[placement_shared_index(s, post, place)]).job;
}

double placement_load(const seat *s, const job *j, instant now) {
    if (j->offer.shares_per_second == 0)
        return 0;
    double rate = seat_rate(s, j->algorithm, now);
    return MIN(sizing_share_rate(j->algorithm, rate, &j->offer.target), j->offer.shares_per_second);
}

lack placement_lack(dispatcher *d, const seat *s, job *j, instant now) {
    if (!j)
        return LACK_CONNECTION;
    if (history_check(d->history, j))
        return LACK_HISTORY;
    if (j->leasing.spent)
        return LACK_NONCES;
    double others = j->leasing.load - (s->job == j ? s->load : 0);
    double limit = j->offer.shares_per_second;
    if (limit > 0 && others + placement_load(s, j, now) > limit * (1 + 1e-9))
        return LACK_REQUESTS;
    return spaces_lack_disk(d->spaces, j) ? LACK_DISK : LACK_NOTHING;
}

void placement_widen(dispatcher *d, pool *p, lack what) {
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
    for (size_t place = 0; place < placement_count(post); place++) {
        lack what = placement_lack(d, s, placement_job(s, post, place), now);
        if (what == LACK_NOTHING)
            return true;
        worst = MAX(worst, what);
    }
    if (worst == LACK_HISTORY || worst == LACK_DISK)
        return false;
    placement_widen(d, post->pool, worst);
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
