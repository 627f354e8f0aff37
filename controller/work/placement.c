#include "controller/work/placement.h"

#include <string.h>

#include "common/log.h"
#include "common/memory.h"
#include "controller/model/target.h"
#include "controller/work/sizing.h"

/* For another connection to open, before a GPU goes on to the next pool. */
#define PATIENCE (2 * SECOND)

/* It outlasts the wait of a miner that is turned away, and comes back. */
#define SKIP_SHOWN_FOR (120 * SECOND)

/* The same where it would have to build another dataset there, and how long it then stays. */
#define PATIENCE_WITH_DATASET (5 * SECOND)
#define MIN_STAY (300 * SECOND)

/* A pool can take the load with this much to spare. */
#define MARGIN 1.25

/* Of so many connections, the first is never one miner's alone. */
enum { ALWAYS_SHARED_EVERY = 8 };

/* In the order in which they explain an idle GPU. */
typedef enum {
    SHORT_OF_NOTHING,
    SHORT_OF_CONNECTION,
    SHORT_OF_JOBS, /* job_obstacle() says why */
    SHORT_OF_NONCES,
    SHORT_OF_PREFIXES,
    SHORT_OF_REQUESTS,
    SHORT_OF_DISK,
} shortage;

/* The places where a GPU can get a job of that pool are, in the order to try them: its rig's own
 * connection, then the shared ones from the one that it last had. */
static size_t job_count(const pool_choice *choice) {
    return (choice->own != NULL) + choice->pool->connection_count;
}

static size_t shared_index(const gpu_work *w, const pool_choice *choice, size_t position) {
    size_t step = choice->own && position > 0 ? position - 1 : position;
    return (w->connection_index + step) % choice->pool->connection_count;
}

static job *job_at(const gpu_work *w, const pool_choice *choice, size_t position) {
    if (choice->own && position == 0)
        return connection_look(choice->own).job;
    return connection_look(choice->pool->connections[shared_index(w, choice, position)]).job;
}

/* The shares a second that it would add to the job's connection; 0 where that has no limit. */
static double added_load(const gpu_work *w, const job *j, instant now) {
    if (j->offer.shares_per_second == 0)
        return 0;
    double rate = gpu_work_rate(w, j->algorithm, now);
    return MIN(sizing_share_rate(j->algorithm, rate, &j->offer.target), j->offer.shares_per_second);
}

static bool needs_prefix(const gpu_work *w) {
    return w->miner.dialect && w->miner.dialect->prefix != PREFIX_NONE;
}

/* Why it must leave the job alone, or NULL. A lane is too small for a prefix, and a job that a
 * miner may have had whole has none. */
static const char *job_obstacle(dispatcher *d, const gpu_work *w, job *j) {
    if (!eligibility_holds(&w->able, epoch_memory(&j->epoch)))
        return "its pool's job has a dataset that does not fit in its memory";
    const char *why = history_check(d->history, j);
    if (!why && (needs_prefix(w) || prefix_may_be_whole(j)) && job_bits(j) < MIN_BITS_FOR_CHANCE &&
        history_doubts(d->history, j))
        return "the ledger does not know the used nonces of this job; waiting for the next block";
    return why || !w->miner.dialect ? why : miner_obstacle(&w->miner, j);
}

static shortage shortage_at(dispatcher *d, const gpu_work *w, job *j, instant now) {
    if (!j)
        return SHORT_OF_CONNECTION;
    if (job_obstacle(d, w, j))
        return SHORT_OF_JOBS;
    if (spaces_withhold(d->spaces, j, &w->miner.prefix))
        return w->miner.dialect ? SHORT_OF_PREFIXES : SHORT_OF_NONCES;
    if (needs_prefix(w) && !spaces_have_prefix(d->spaces, j, &w->miner.prefix))
        return SHORT_OF_PREFIXES;
    if (w->miner.dialect)
        return SHORT_OF_NOTHING;
    if (j->leasing.spent)
        return SHORT_OF_NONCES;
    double others = j->leasing.load - (w->job == j ? w->load : 0);
    double limit = j->offer.shares_per_second;
    if (limit > 0 && others + added_load(w, j, now) > limit * (1 + 1e-9))
        return SHORT_OF_REQUESTS;
    return spaces_lack_disk(d->spaces, j) ? SHORT_OF_DISK : SHORT_OF_NOTHING;
}

static void widen(dispatcher *d, pool *p, shortage what) {
    if (what == SHORT_OF_NONCES)
        pool_widen(d->pools, p, "its nonces are spent");
    else if (what == SHORT_OF_PREFIXES)
        pool_widen(d->pools, p, "miners have all its prefixes");
    else if (what == SHORT_OF_REQUESTS)
        pool_widen(d->pools, p, "its limit on shares is reached");
}

static bool works_for(const gpu_work *w, const pool *p) {
    return w->job && strcmp(w->job->pool, p->config->name) == 0;
}

static bool changes_dataset(const gpu_work *w, const pool *p) {
    return w->job && !w->miner.dialect && !works_for(w, p) &&
           epoch_memory(&w->job->epoch) != p->dataset_bytes;
}

static bool is_supplied(const gpu_work *w, const pool *p) {
    return !w->wanting && works_for(w, p) && w->job->connection &&
           connection_look(w->job->connection).job == w->job && w->records.newest &&
           w->records.newest->state == LEASE_RECORD_OPEN;
}

static void note_skipped_pool(const gpu_work *w, const pool_choice *choice, instant now) {
    pool *p = choice->pool;
    const job *j = job_at(w, choice, 0);
    const char *why = j ? miner_obstacle(&w->miner, j) : NULL;
    if (!why)
        return;
    if (now >= p->skipped_until)
        log_warning("pool %s: a Stratum miner skips it, since %s", p->config->name, why);
    p->skipped_for = why;
    p->skipped_until = now + SKIP_SHOWN_FOR;
}

/* A GPU that works elsewhere has no reason to wait. */
static bool has_room(dispatcher *d, gpu_work *w, const pool_choice *choice, instant now) {
    if (is_supplied(w, choice->pool))
        return true;
    shortage worst = SHORT_OF_NOTHING;
    for (size_t position = 0; position < job_count(choice); position++) {
        shortage what = shortage_at(d, w, job_at(w, choice, position), now);
        if (what == SHORT_OF_NOTHING)
            return true;
        worst = MAX(worst, what);
    }
    if (worst == SHORT_OF_JOBS && w->miner.dialect)
        note_skipped_pool(w, choice, now);
    if (worst == SHORT_OF_JOBS || worst == SHORT_OF_DISK)
        return false;
    widen(d, choice->pool, worst);
    if (w->job && !works_for(w, choice->pool))
        return false;
    if (w->lacks_room_since == 0)
        w->lacks_room_since = now;
    return now - w->lacks_room_since <
           (choice->pool->dataset_bytes > 0 ? PATIENCE_WITH_DATASET : PATIENCE);
}

static bool is_owners(const dispatcher *d, const gpu_work *w, const pool *p) {
    const pool *first = d->pools->items + w->able.first_own;
    return p >= first && p < first + w->able.own_count;
}

static pool_choice choice_of(dispatcher *d, const gpu_work *w, pool *p, instant now) {
    bool is_named = *w->able.worker.text || !w->miner.dialect;
    return (pool_choice){p, is_owners(d, w, p) ? FOR_OWNER : FOR_FARM,
                         is_named ? pool_connect_rig(d->pools, p, &w->able.worker, now) : NULL};
}

/* Leaves `p` out of `able`, and returns the best of the rest. */
static pool *skip(dispatcher *d, const gpu_work *w, eligibility *able, const pool *p) {
    size_t index = (size_t)(p - d->pools->items);
    if (is_owners(d, w, p))
        able->own_unmatched |= UINT64_C(1) << (index - able->first_own);
    else
        able->unmatched |= UINT64_C(1) << index;
    return route_choose(d->pools, able, w->job ? w->job->pool : NULL);
}

static bool can_take_load(const dispatcher *d, const gpu_work *w, const pool *p, instant now) {
    const job *j = NULL;
    for (size_t i = 0; i < p->connection_count && !j; i++)
        j = connection_look(p->connections[i]).job;
    if (!j)
        return false;
    double limit =
        j->offer.shares_per_second ? j->offer.shares_per_second : MAX_SOLUTIONS_PER_SECOND;
    double rate = gpu_work_rate(w, j->algorithm, now);
    return MARGIN * sizing_share_rate(j->algorithm, rate, &j->offer.target) <= limit &&
           (!algorithm_verifies_slowly(j->algorithm) ||
            MARGIN * budget_full_difficulty(&d->budget) <= target_difficulty(&j->offer.target));
}

/* Only a spare that pays the same wallet for the same work is sure to be the better. One that is
 * too easy as well is asked for the same difficulty. */
static pool_choice relieve(dispatcher *d, gpu_work *w, eligibility *able, pool_choice easy,
                           instant now) {
    for (pool *p = easy.pool; (p = skip(d, w, able, p));) {
        if (p->algorithm_index != easy.pool->algorithm_index ||
            p->config->url.scheme == SCHEME_PRACTICE ||
            is_owners(d, w, p) != is_owners(d, w, easy.pool))
            continue;
        if (!can_take_load(d, w, p, now)) {
            p->overload.asked_difficulty =
                MAX(p->overload.asked_difficulty, easy.pool->overload.asked_difficulty);
            continue;
        }
        pool_choice spare = choice_of(d, w, p, now);
        if (has_room(d, w, &spare, now))
            return spare;
    }
    return easy;
}

bool placement_awaits_return(dispatcher *d, const gpu_work *w, const pool *next, instant now) {
    if (!changes_dataset(w, next) || now - w->job->over_at >= PATIENCE_WITH_DATASET)
        return false;
    const pool *left = pools_find(d->pools, w->job->pool);
    return left && left->health == POOL_DOWN && connection_look(left->connections[0]).is_resuming;
}

/* Else a pool whose nonces run out in each job would cost it two builds for each. */
static bool keeps_dataset(dispatcher *d, const gpu_work *w, const pool *p, instant now) {
    if (now >= w->stays_until || !changes_dataset(w, p))
        return false;
    const pool *present = pools_find(d->pools, w->job->pool);
    return present && present->health != POOL_DOWN;
}

pool_choice placement_choose(dispatcher *d, gpu_work *w, instant now) {
    pool *best = route_choose(d->pools, &w->able, w->job ? w->job->pool : NULL);
    if (!best)
        return (pool_choice){0};
    eligibility able = w->able;
    for (pool *p = best; p; p = skip(d, w, &able, p)) {
        pool_choice choice = choice_of(d, w, p, now);
        if (keeps_dataset(d, w, p, now) || !has_room(d, w, &choice, now))
            continue;
        if (works_for(w, best) && changes_dataset(w, p))
            w->stays_until = now + MIN_STAY;
        bool too_easy = p->overload.is_avoided && !can_take_load(d, w, p, now);
        return too_easy ? relieve(d, w, &able, choice, now) : choice;
    }
    return choice_of(d, w, best, now);
}

/* route_fee() falls back on the pools that `able` leaves out, so it ends by repeating one. */
pool *placement_for_fee(dispatcher *d, gpu_work *w, const pool *own, instant now) {
    eligibility able = w->able;
    for (uint64_t tried = 0;;) {
        pool *p = route_fee(d->pools, &able, own, w->job ? w->job->pool : NULL);
        uint64_t bit = p ? UINT64_C(1) << (p - d->pools->items) : 0;
        if (!p || tried & bit)
            return NULL;
        if (has_room(d, w, &(pool_choice){p, FOR_FEE, NULL}, now))
            return p;
        tried |= bit;
        able.unmatched |= bit;
    }
}

static void note_obstacle(gpu_work *w, shortage what, const char *left_alone) {
    const char *const texts[] = {
        [SHORT_OF_CONNECTION] = "waiting for a connection to its pool",
        [SHORT_OF_JOBS] = left_alone,
        [SHORT_OF_NONCES] =
            ("every nonce of its pool's jobs is leased; waiting for the next job or "
             "another connection, up to max_connections"),
        [SHORT_OF_PREFIXES] = ("miners have every prefix of its pool's connections; waiting for "
                               "another, up to max_connections"),
        [SHORT_OF_REQUESTS] = ("its pool's connections carry all the shares that the pool allows; "
                               "waiting for another, up to max_connections"),
        [SHORT_OF_DISK] = "waiting for the ledger to reserve nonces",
    };
    w->obstacle = texts[what];
    w->miner.expects_work = what != SHORT_OF_JOBS;
}

/* A count of 0 stands for all 2^64 nonces. */
static shortage take_for_miner(dispatcher *d, gpu_work *w, job *j, lease_draft *next) {
    take_result result = needs_prefix(w)
                             ? spaces_take_prefix(d->spaces, j, &w->miner.prefix, &next->range)
                             : TAKE_DONE;
    return result == TAKE_DONE    ? SHORT_OF_NOTHING
           : result == TAKE_SPENT ? SHORT_OF_PREFIXES
                                  : SHORT_OF_DISK;
}

static shortage take_from(dispatcher *d, gpu_work *w, job *j, instant now, lease_draft *next) {
    shortage what = shortage_at(d, w, j, now);
    if (what != SHORT_OF_NOTHING)
        return what;
    if (w->miner.dialect)
        return take_for_miner(d, w, j, next);
    take_result result = spaces_take(d->spaces, j, next->wanted, &next->range);
    if (result == TAKE_SPENT)
        faults_report(d->faults, FAULT_NONCES_SPENT, now,
                      "pool %s: every nonce of a job is leased; the pool leaves %u bits free",
                      j->pool, job_bits(j));
    return result == TAKE_DONE    ? SHORT_OF_NOTHING
           : result == TAKE_SPENT ? SHORT_OF_NONCES
                                  : SHORT_OF_DISK;
}

/* A hash market's connections may be on different coins. One chain's are at most an epoch apart,
 * unless every block is an epoch, as where there is no light cache. */
static bool is_other_coin(const job *a, const job *b) {
    const uint32_t x = a->epoch.number, y = b->epoch.number;
    return a->epoch.cache_items > 0 && MAX(x, y) - MIN(x, y) > 1;
}

/* A lease of a short nonce lasts a second or two, and a login may take as long. Room on other coins
 * will do once there is more of it than the leased job's coin has connections. */
static void widen_ahead(dispatcher *d, const gpu_work *w, pool *p, const job *leased) {
    size_t on_its_coin = 0, with_room = 0;
    for (size_t i = 0; i < p->connection_count; i++) {
        const job *j = connection_look(p->connections[i]).job;
        if (!j)
            continue;
        const bool has_nonces = !j->leasing.runs_low && !j->leasing.spent &&
                                !spaces_withhold(d->spaces, j, &w->miner.prefix);
        if (has_nonces && !is_other_coin(j, leased))
            return;
        on_its_coin += !is_other_coin(j, leased);
        with_room += has_nonces;
    }
    if (with_room <= on_its_coin)
        pool_widen(d->pools, p, "its nonces run low");
}

/* Whether the job would cost the GPU a new dataset, while another has room on its present coin. */
static bool is_needless_change(dispatcher *d, const gpu_work *w, const pool_choice *choice,
                               const job *offered, instant now) {
    if (!offered || w->miner.dialect || !works_for(w, choice->pool) ||
        !is_other_coin(offered, w->job))
        return false;
    for (size_t position = 0; position < job_count(choice); position++) {
        job *j = job_at(w, choice, position);
        if (j && !is_other_coin(j, w->job) && shortage_at(d, w, j, now) == SHORT_OF_NOTHING)
            return true;
    }
    return false;
}

/* At a pool that gives every connection one prefix, a miner could take everybody's nonces. */
static bool repeats_first_prefix(const pool *p, const job *j) {
    const job *first = connection_look(p->connections[0]).job;
    return first && first != j && first->offer.nonce_base == j->offer.nonce_base;
}

/* Finds a connection for the miner alone. After TAKE_SPENT it makes do with a prefix. */
static take_result take_whole(dispatcher *d, gpu_work *w, const pool_choice *choice,
                              lease_draft *next) {
    bool could_have_one = false, repeats = false;
    for (size_t position = 0; position < job_count(choice); position++) {
        job *j = job_at(w, choice, position);
        if (!j || !miner_wants_whole(&w->miner, j) || job_obstacle(d, w, j))
            continue;
        bool is_own = choice->own && position == 0;
        size_t index = shared_index(w, choice, position);
        bool is_repeat = repeats_first_prefix(choice->pool, j);
        repeats |= is_repeat;
        could_have_one |= spaces_allow_whole(d->spaces, j);
        if (is_repeat || (!is_own && index % ALWAYS_SHARED_EVERY == 0))
            continue;
        take_result result = spaces_take_whole(d->spaces, j, &w->miner.prefix, &next->range);
        if (result != TAKE_SPENT) {
            next->job = j;
            next->connection_index = index;
            return result;
        }
        /* Its shares should count for its worker, so it waits for that one's next header. */
        if (is_own && !spaces_withhold(d->spaces, j, &w->miner.prefix))
            return TAKE_SPENT;
    }
    if (could_have_one && !repeats)
        pool_widen(d->pools, choice->pool, "a miner needs all the nonces of one");
    return TAKE_SPENT;
}

bool placement_take_range(dispatcher *d, gpu_work *w, const pool_choice *choice, instant now,
                          lease_draft *next) {
    bool may_want_whole = w->miner.outruns_prefix || w->miner.prefix.is_whole;
    take_result whole = may_want_whole ? take_whole(d, w, choice, next) : TAKE_SPENT;
    if (whole == TAKE_WAITING)
        note_obstacle(w, SHORT_OF_DISK, NULL);
    if (whole != TAKE_SPENT)
        return whole == TAKE_DONE;
    shortage worst = SHORT_OF_CONNECTION;
    const char *left_alone = NULL;
    for (size_t position = 0; position < job_count(choice); position++) {
        job *j = job_at(w, choice, position);
        if (position > 0 && is_needless_change(d, w, choice, j, now)) /* it follows its own */
            continue;
        shortage what = take_from(d, w, j, now, next);
        if (what == SHORT_OF_NOTHING) {
            next->job = j;
            next->connection_index = shared_index(w, choice, position);
            next->load = added_load(w, j, now);
            if (j->leasing.runs_low)
                widen_ahead(d, w, choice->pool, j);
            return true;
        }
        worst = MAX(worst, what);
        if (what == SHORT_OF_JOBS)
            left_alone = job_obstacle(d, w, j);
        /* The disk is quick. A miner should keep its prefix, and a share count for its worker. */
        if (what == SHORT_OF_DISK && (w->miner.dialect || (choice->own && position == 0)) &&
            !j->leasing.lacks_disk)
            break;
    }
    widen(d, choice->pool, worst);
    note_obstacle(w, worst, left_alone);
    return false;
}
