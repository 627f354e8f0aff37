#include "controller/api/status.h"

#include <inttypes.h>
#include <string.h>

#include "common/memory.h"
#include "common/text.h"
#include "common/version.h"
#include "controller/upstream/target.h"

/* For text from pools, libraries and the disk. A rig's was checked when it came. */
static json_t *printable(const char *text) {
    error shown;
    return json_string(text_printable(shown.text, sizeof shown.text, text));
}

/* For a number that can pass 2^53. */
static json_t *decimal(uint64_t number) {
    return json_sprintf("%" PRIu64, number);
}

/* For a rig's figure that passes 2^53 only if the rig lies. */
static json_t *modest(uint64_t number) {
    return json_integer((json_int_t)MIN(number, UINT64_C(1) << 53));
}

static json_t *share_counts(const uint64_t counts[OUTCOME_COUNT]) {
    json_t *out = json_object();
    for (size_t i = 0; i < OUTCOME_COUNT; i++)
        json_object_set_new(out, outcome_name(i), modest(counts[i]));
    return out;
}

static json_t *fault_counts(const faults *all) {
    json_t *out = json_object();
    for (size_t i = 0; i < FAULT_COUNT; i++)
        json_object_set_new(out, fault_name(i), modest(all->kinds[i].total));
    return out;
}

static const char *state_of(const rig *r, const gpu *g) {
    if (!r->connected)
        return "offline";
    return g->present ? device_state_name(g->state) : "missing";
}

static const char *reason_of(const rig *r, const gpu *g) {
    if (!r->connected || !g->present)
        return "";
    return g->state == WIRE__DEVICE_STATE__IDLE && g->seat.obstacle ? g->seat.obstacle : g->reason;
}

static json_t *agent_totals(const gpu *g) {
    json_t *states = json_object();
    for (size_t i = 0; i < DEVICE_STATE_COUNT; i++)
        json_object_set_new(states, device_state_name(i), modest(g->state_ms[i]));
    return json_pack("{so so so so so}", "work", decimal(g->finished), "state_ms", states,
                     "dead_work_ms", modest(g->dead_work_ms), "overflows", decimal(g->overflows),
                     "slowest_abort_ms", modest(g->slowest_abort_ms));
}

static json_t *describe_gpu(const rig *r, const gpu *g, instant now) {
    const seat *s = &g->seat;
    const algorithm *alg = s->algorithm;
    double proved = r->connected && g->present && alg ? meter_rate(&s->proved, now) : 0;
    return json_pack("{ss ss ss ss so ss ss ss? ss? ss? ss sf sf sb so so}", "id", g->id, "model",
                     g->model, "vendor", g->vendor, "driver", g->driver, "memory_bytes",
                     modest(g->memory_bytes), "state", state_of(r, g), "reason", reason_of(r, g),
                     "pool", s->job ? s->job->pool : NULL, "algorithm", alg ? alg->name : NULL,
                     "unit", alg ? alg->unit : NULL, "plan", g->plan, "rate_claimed",
                     s->claimed_rate, "rate_verified", proved, "hardened", seat_is_hardened(s),
                     "totals", agent_totals(g), "shares", share_counts(g->shares));
}

static json_t *describe_rig(const rig *r, instant now) {
    json_t *devices = json_array();
    for (size_t i = 0; i < r->gpu_count; i++)
        json_array_append_new(devices, describe_gpu(r, r->gpus[i], now));
    return json_pack("{so sb ss ss so so}", "name", printable(r->record.name), "connected",
                     r->connected, "address", r->peer.address, "agent_version", r->agent_version,
                     "finds_dropped", modest(r->finds_dropped), "devices", devices);
}

static size_t gpus_working_for(const pool *p, const roster *all) {
    size_t count = 0;
    for (size_t i = 0; i < all->count; i++) {
        for (size_t k = 0; k < all->rigs[i]->gpu_count; k++) {
            const job *j = all->rigs[i]->gpus[k]->seat.job;
            count += j && strcmp(j->pool, p->config->name) == 0;
        }
    }
    return count;
}

static json_t *describe_pool(const pool *p, const roster *all) {
    const pool_config *cfg = p->config;
    connection_view view = connection_look(p->connections[0]);
    for (size_t i = 1; i < p->connection_count && !view.job; i++)
        view = connection_look(p->connections[i]);
    json_t *difficulty =
        view.job ? json_sprintf("%.0f", target_difficulty(&view.job->offer.target)) : json_null();
    bool practice = cfg->url.scheme == SCHEME_PRACTICE;
    size_t gpus = gpus_working_for(p, all);
    return json_pack("{ss so ss ss sb sb sb sb so so so so so}", "name", cfg->name, "url",
                     printable(cfg->url.text), "algorithm", cfg->algorithm->name, "protocol",
                     practice ? "practice" : cfg->protocol, "earns_nothing", practice, "healthy",
                     p->health != POOL_DOWN, "recovering", p->health == POOL_RECOVERING, "active",
                     gpus > 0, "reason", printable(view.reason), "gpus", modest(gpus),
                     "connections", modest(p->connection_count), "difficulty", difficulty, "shares",
                     share_counts(p->shares));
}

static json_t *describe_ledger(const ledger *books) {
    ledger_health health = ledger_get_health(books);
    return json_pack("{so so so}", "alarm", health.alarm ? printable(health.alarm) : json_null(),
                     "waiting", modest(health.waiting), "lost", modest(health.lost));
}

static http_reply answer_status(void *context) {
    const status_sources *from = context;
    const intake *in = from->intake;
    const roster *all = fleet_roster(in->fleet);
    instant now = clock_now();
    json_t *pools = json_array();
    for (size_t i = 0; i < in->pools->count; i++)
        json_array_append_new(pools, describe_pool(&in->pools->items[i], all));
    json_t *rigs = json_array();
    for (size_t i = 0; i < all->count; i++)
        json_array_append_new(rigs, describe_rig(all->rigs[i], now));
    const partition *part = &from->config->partition;
    return http_json(200,
                     json_pack("{ss so so so so so so so so}", "version", ROOKERY_VERSION,
                               "partition", json_sprintf("%u/%u", part->number, part->count),
                               "start_number", modest(ledger_start_number(in->ledger)),
                               "uptime_seconds", modest((now - from->started) / SECOND), "pools",
                               pools, "rigs", rigs, "shares", share_counts(in->shares), "faults",
                               fault_counts(in->faults), "ledger", describe_ledger(in->ledger)));
}

static http_reply answer_health(void *context) {
    (void)context;
    return http_text(200, "ok\n");
}

static http_reply answer_readiness(void *context) {
    const status_sources *from = context;
    return pools_have_work(from->intake->pools) ? http_text(200, "ok\n")
                                                : http_text(503, "no pool has work\n");
}

const http_route status_routes[STATUS_ROUTE_COUNT] = {
    {"GET", "/api/v1/status", answer_status},
    {"GET", "/healthz", answer_health},
    {"GET", "/readyz", answer_readiness},
};
