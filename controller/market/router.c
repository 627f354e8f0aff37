#include "controller/market/router.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/log.h"
#include "common/memory.h"
#include "common/text.h"
#include "controller/farm/pauses.h"
#include "controller/model/hardware.h"
#include "controller/work/rates.h"

enum { RIGS_PER_TICK = 20 };
enum { USUAL_SWITCH_SECONDS = 20, MAX_SWITCH_SECONDS = 120, PAYBACK_SECONDS = 2 * 3600 };

#define ROUND_INTERVAL (2 * SECOND)
#define SETTLING_TIME (10 * SECOND) /* after a start, before its rate and its watts count */
#define MAX_SAMPLE (300 * SECOND)
#define MIN_STAY (900 * SECOND)
#define RECONNECTION (10 * SECOND)
#define TRIAL_LIMIT (600 * SECOND)
#define TRIAL_AGAIN_AFTER (6 * 3600 * SECOND)
#define RECALL_INTERVAL (60 * SECOND)

/* Parts of the revenue: the least gain that is worth a move, and the least loss or gain that is
 * worth a pause or its end. */
#define MIN_GAIN 0.002
#define PAUSE_MARGIN 0.02

#define LOSS_REASON "paused, since no pool pays for its power"

/* What one pool would give a GPU in a second. */
typedef struct {
    const pool *pool; /* NULL for none */
    yield *yield;
    double worth, revenue, net;
} offer;

typedef struct {
    const profit_router *router;
    const rig *rig;
    gpu *gpu;
    const char *model_name;
    model_yields *model;
    instant now;
    offer offers[MAX_POOLS]; /* the pools that have a price, in their order */
    size_t count;
    const pool *present; /* or NULL */
} review;

static void explain(gpu *g, const char *format, ...) PRINTF_LIKE(2, 3);
static void explain(gpu *g, const char *format, ...) {
    va_list values;
    va_start(values, format);
    error text;
    vsnprintf(text.text, sizeof text.text, format, values);
    va_end(values);
    text_printable(g->choice->why, sizeof g->choice->why, text.text);
}

/* A Stratum miner claims no rate. */
static void add_sample(const gpu *g, yield *y, double seconds, instant now) {
    const gpu_work *w = g->work;
    yield sample = {.seconds = seconds,
                    .proved = MAX(w->proved_total - g->choice->proved_total, 0)};
    sample.claimed = w->miner.dialect ? sample.proved : w->claimed_rate * seconds;
    sample.variance = sample.claimed * rates_work_per_solution(w);
    if (g->sensors.known >> SENSOR_WATTS & 1) {
        sample.metered_seconds = seconds;
        sample.joules = g->sensors.values[SENSOR_WATTS] * seconds;
    }
    if (sample.claimed > 0 || w->miner.dialect)
        yield_add(y, &sample, now);
}

static bool is_tuning(const gpu *g) {
    return g->work->proves || hardware_is_tuning(g);
}

static void measure(const review *v) {
    gpu *g = v->gpu;
    model_yields *model = v->model;
    const instant now = v->now;
    gpu_choice *c = g->choice;
    const gpu_work *w = g->work;
    bool mines = w->job && g->state == GPU_MINING && !is_tuning(g);
    if (c->algorithm != w->algorithm)
        c->changed_at = c->algorithm ? now : 0;
    if (!mines || c->algorithm != w->algorithm || now - c->reviewed_at > MAX_SAMPLE)
        c->mining_since = 0;
    if (mines && c->mining_since == 0)
        c->mining_since = now;
    if (mines && c->reviewed_at - c->mining_since >= SETTLING_TIME) {
        yield *y = &model->by_algorithm[algorithm_index(w->algorithm->name)];
        add_sample(g, y, (double)(now - c->reviewed_at) / SECOND, now);
        double took = MAX((double)(c->mining_since - c->changed_at) / SECOND, 1);
        if (c->changed_at != 0)
            y->switch_seconds =
                MIN(took, y->switch_seconds ? y->switch_seconds : MAX_SWITCH_SECONDS);
        c->changed_at = 0;
        yield_store(y, v->router->orders, v->rig->record.owner, v->model_name, w->algorithm,
                    v->router->market->quarter);
    }
    if (g->paused && g->state == GPU_IDLE && g->sensors.known >> SENSOR_WATTS & 1) {
        double watts = g->sensors.values[SENSOR_WATTS];
        model->idle_watts = model->idle_watts > 0 ? MIN(model->idle_watts, watts) : watts;
    }
    c->reviewed_at = now;
    c->algorithm = w->algorithm;
    c->proved_total = w->proved_total;
}

static size_t place_of(const review *v, const pool *p) {
    return p ? (size_t)(p - v->router->pools->items) + 1 : 0;
}

/* Returns false if it is assigned to one of them. A pool that is recovering gains no GPU. */
static bool gather_offers(review *v) {
    const gpu_work *w = v->gpu->work;
    const market *m = v->router->market;
    const char *chosen = v->gpu->choice->pool;
    const char *present = *chosen || !w->job ? chosen : w->job->pool;
    pool_choices choices = route_choices(v->router->pools, &w->able);
    bool is_own = w->able.own_count > 0 && place_of(v, choices.first) == w->able.first_own + 1;
    double floor_watts = (double)market_power(m, v->rig->record.owner)->gpu_floor_w;
    double joule = 0;
    market_joule_cost(m, v->rig->record.owner, &joule);
    for (uint64_t left = choices.usable; left; left &= left - 1) {
        const pool *p = choices.first + __builtin_ctzll(left);
        if (place_of(v, p) == w->able.assigned)
            return false;
        if (strcmp(p->config->name, present) == 0)
            v->present = p;
        offer o = {p, .yield = &v->model->by_algorithm[p->algorithm_index]};
        if ((p->health != POOL_STEADY && p != v->present) ||
            !market_work_worth(m, p->config, &o.worth))
            continue;
        if (w->job && v->now - o.yield->measured_at > MEASURE_AGAIN_AFTER)
            *o.yield = (yield){.switch_seconds = o.yield->switch_seconds,
                               .trial_until = o.yield->trial_until};
        bool is_known = yield_is_known(o.yield);
        o.revenue = o.worth * (is_known ? yield_rate(o.yield) : 1) *
                    (is_own ? 1 - w->able.fee_percent / 100 : 1);
        o.net = o.revenue - (is_known ? joule * MAX(yield_watts(o.yield), floor_watts) : 0);
        v->offers[v->count++] = o;
    }
    return true;
}

/* The first of those that net most. With `only`, among its algorithm's; else among the measured. */
static offer best_offer(const review *v, const yield *only, const pool *but) {
    offer best = {0};
    for (const offer *o = v->offers; o < v->offers + v->count; o++) {
        if ((only ? o->yield == only : yield_is_known(o->yield)) && o->pool != but &&
            (!best.pool || o->net > best.net))
            best = *o;
    }
    return best;
}

static offer present_offer(const review *v) {
    for (size_t i = 0; i < v->count; i++) {
        if (v->offers[i].pool == v->present)
            return v->offers[i];
    }
    return (offer){0};
}

/* The runner-up takes over at once if that pool fails. */
static void prefer(const review *v, const pool *p) {
    gpu *g = v->gpu;
    g->work->able.preferred[0] = place_of(v, p);
    g->work->able.preferred[1] = p ? place_of(v, best_offer(v, NULL, p).pool) : 0;
    g->choice->awaits_pool_until = p ? v->now + RECONNECTION : 0;
    text_copy(g->choice->pool, sizeof g->choice->pool, p ? p->config->name : "");
}

static void move(const review *v, const pool *p) {
    prefer(v, p);
    if (p != v->present)
        log_debug("rig %s: %s goes to pool %s: %s", v->rig->record.name, v->gpu->id,
                  p->config->name, v->gpu->choice->why);
}

/* Starts or goes on with a trial, and returns whether the GPU is on one. `awaited` is the algorithm
 * of another's, or NULL. */
static bool try_unknown(const review *v, const offer *present, const algorithm **awaited) {
    gpu *g = v->gpu;
    bool is_free = (g->work->job || (g->pause.own[PAUSE_FOR_LOSS] && !gpu_is_withdrawn(g))) &&
                   (!present->pool || yield_is_known(present->yield));
    const yield *tried = NULL;
    if (present->pool && v->now < g->choice->trial_until && !yield_is_known(present->yield))
        tried = present->yield;
    for (const offer *o = v->offers; o < v->offers + v->count && !tried; o++) {
        yield *y = o->yield;
        if (yield_is_known(y) || y == present->yield)
            continue;
        if (v->now < y->trial_until) {
            *awaited = o->pool->config->algorithm;
        } else if (is_free &&
                   (y->trial_until == 0 || v->now - y->trial_until > TRIAL_AGAIN_AFTER)) {
            g->choice->trial_until = y->trial_until = v->now + TRIAL_LIMIT;
            g->choice->stays_until = 0;
            tried = y;
        }
    }
    if (!tried)
        return false;
    const pool *p = best_offer(v, tried, NULL).pool;
    explain(g, "on trial, to measure its model on %s", p->config->algorithm->name);
    move(v, p);
    return true;
}

static bool is_same_coin(const pool *a, const pool *b) {
    return a->algorithm_index == b->algorithm_index && a->dataset_bytes == b->dataset_bytes;
}

/* A move that costs nothing needs no gain, so that a GPU comes back from a spare. */
static bool is_worth_moving(const offer *from, const offer *to) {
    if (is_same_coin(from->pool, to->pool) && to->net == from->net)
        return true;
    double seconds = to->yield->switch_seconds ? to->yield->switch_seconds : USUAL_SWITCH_SECONDS;
    double cost = is_same_coin(from->pool, to->pool) ? 0 : seconds / PAYBACK_SECONDS;
    return to->net - from->net > to->revenue * (cost + MIN_GAIN);
}

static void explain_choice(const review *v, const offer *taken, const offer *other) {
    const char *currency = v->router->market->config->currency;
    int decimals = currency_decimals(currency) + 1;
    error rival = {""};
    if (other->pool)
        error_set(&rival, ", and %s %.*f%s", other->pool->config->name, decimals,
                  other->net * SECONDS_PER_DAY,
                  other->net <= taken->net        ? ""
                  : is_worth_moving(taken, other) ? "; it does not move again so soon"
                                                  : ", which would not pay for the move");
    explain(v->gpu, "%s nets %.*f %s a day%s", taken->pool->config->name, decimals,
            taken->net * SECONDS_PER_DAY, currency, rival.text);
}

/* A pause saves only what the GPU draws beyond its idle watts. */
static bool loses_money(const review *v, const offer *best) {
    const market *m = v->router->market;
    const char *owner = v->rig->record.owner;
    const power_config *power = market_power(m, owner);
    double joule = 0;
    if (!power->pauses_at_a_loss || (*owner && power == &m->config->power) ||
        !market_joule_cost(m, owner, &joule))
        return false;
    double margin = v->gpu->pause.own[PAUSE_FOR_LOSS] ? PAUSE_MARGIN : -PAUSE_MARGIN;
    return best->net + joule * v->model->idle_watts < margin * best->revenue;
}

/* Returns whether the GPU should be paused. */
static bool choose(const review *v) {
    gpu *g = v->gpu;
    gpu_choice *c = g->choice;
    if (!v->present && v->now < c->awaits_pool_until)
        return g->pause.own[PAUSE_FOR_LOSS] != NULL;
    offer present = present_offer(v);
    const char *problem = v->present ? market_problem(v->router->market, v->present->config) : NULL;
    if (v->count == 0 || (!present.pool && problem && *c->pool)) {
        explain(g, v->count ? "it stays, since its pool has no price at present"
                            : "no pool that it can mine for has a price");
        prefer(v, *c->pool ? v->present : NULL);
        return false;
    }
    if (is_tuning(g) && g->work->job && v->present) {
        explain(g, "it stays while it is being tuned");
        prefer(v, v->present);
        return false;
    }
    const algorithm *awaited = NULL;
    if (try_unknown(v, &present, &awaited))
        return false;
    if (present.pool && !yield_is_known(present.yield) && c->trial_until == 0)
        awaited = present.pool->config->algorithm;
    bool waits = awaited && present.pool && c->trial_until == 0;
    offer best = best_offer(v, waits ? present.yield : NULL, NULL);
    if (!best.pool) {
        explain(g, "its model has not been measured yet");
        prefer(v, NULL);
        return false;
    }
    bool is_free = v->now >= c->stays_until;
    bool must_move = !present.pool || (!waits && !yield_is_known(present.yield));
    if (best.pool != present.pool && (must_move || (is_free && is_worth_moving(&present, &best)))) {
        c->stays_until = must_move || waits ? 0 : v->now + MIN_STAY;
        present = best;
    }
    c->trial_until = 0;
    offer other = best_offer(v, NULL, present.pool);
    if (waits)
        explain(g, "waiting for its model to be measured on %s", awaited->name);
    else
        explain_choice(v, &present, &other);
    move(v, present.pool);
    return waits ? g->pause.own[PAUSE_FOR_LOSS] != NULL : loses_money(v, &best);
}

static bool knows_every_offer(const profit_router *router) {
    for (size_t i = 0; i < router->pools->count; i++) {
        if (router->pools->items[i].health == POOL_DOWN)
            return false;
    }
    return !market_awaits_feed(router->market);
}

static bool review_gpu(profit_router *router, const rig *r, gpu *g, instant now) {
    if (!g->choice)
        g->choice = must_alloc(1, sizeof *g->choice);
    char name[256];
    snprintf(name, sizeof name, "%s%s", hardware_is_capped(g) ? "capped " : "", g->model);
    review v = {router,    r, g, name, yields_find(&router->yields, r->record.owner, name, now),
                .now = now};
    if (v.model)
        measure(&v);
    if (now < g->work->awaits_routing_until && knows_every_offer(router))
        g->work->awaits_routing_until = 0;
    if (!v.model)
        explain(g, "the farm has more than %d models to measure", MAX_MODELS);
    else if (!gather_offers(&v))
        explain(g, "it is assigned to its pool");
    else if (market_awaits_feed(router->market))
        explain(g, "waiting for the market's first prices");
    else
        return choose(&v);
    prefer(&v, NULL);
    return false;
}

static void review_rig(profit_router *router, rig *r, instant now) {
    bool by_profit = router->market->config->routes_by_profit;
    bool changed = false;
    for (size_t i = 0; i < r->gpu_count; i++) {
        gpu *g = r->gpus[i];
        bool pauses = by_profit && g->pause.own[PAUSE_FOR_LOSS];
        if (by_profit && r->connected && g->present)
            pauses = review_gpu(router, r, g, now);
        changed |= pauses != (g->pause.own[PAUSE_FOR_LOSS] != NULL);
        g->pause.own[PAUSE_FOR_LOSS] = pauses ? LOSS_REASON : NULL;
    }
    if (changed)
        pauses_match(router->pauses, r, false);
}

static void recall_when_due(profit_router *router, instant now) {
    if (now < router->next_recall)
        return;
    router->next_recall = now + RECALL_INTERVAL;
    yields_recall(&router->yields, router->orders, router->market->quarter, now);
}

void router_tick(profit_router *router, instant now) {
    recall_when_due(router, now);
    if (!router->market->config->routes_by_profit)
        return;
    if (router->next_rig >= router->roster->count && now >= router->next_round) {
        router->next_rig = 0;
        router->next_round = now + ROUND_INTERVAL;
    }
    for (size_t i = 0; i < RIGS_PER_TICK && router->next_rig < router->roster->count; i++)
        review_rig(router, router->roster->rigs[router->next_rig++], now);
}

/* The pools have new places, and an operator's new prices hold at once. */
void router_configure(profit_router *router, instant now) {
    for (size_t i = 0; i < router->roster->count; i++) {
        rig *r = router->roster->rigs[i];
        for (size_t k = 0; k < r->gpu_count; k++) {
            gpu *g = r->gpus[k];
            memset(g->work->able.preferred, 0, sizeof g->work->able.preferred);
            if (g->choice) {
                g->choice->stays_until = g->choice->awaits_pool_until = 0;
                *g->choice->why = '\0';
            }
        }
        review_rig(router, r, now);
    }
}

void router_close(profit_router *router) {
    yields_free(&router->yields);
}
