#include "controller/http/status.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "common/number.h"
#include "common/text.h"
#include "common/version.h"
#include "controller/http/pausing.h"
#include "controller/model/target.h"
#include "controller/postgres/shipper.h"
#include "controller/reports/snapshot.h"
#include "controller/work/overload.h"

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

static json_t *describe_totals(const gpu_totals *totals) {
    json_t *states = json_object();
    for (size_t i = 0; i < DEVICE_STATE_COUNT; i++)
        json_object_set_new(states, device_state_name(i), modest(totals->state_ms[i]));
    return json_pack("{so so so so so so}", "work", decimal(totals->work), "energy_mj",
                     decimal(totals->energy_mj), "state_ms", states, "dead_work_ms",
                     modest(totals->dead_work_ms), "overflows", decimal(totals->overflows),
                     "slowest_abort_ms", modest(totals->slowest_abort_ms));
}

static json_t *unless_zero(double number) {
    return number > 0 ? json_real(number) : json_null();
}

static json_t *describe_sensors(const gpu_sensors *sensors) {
    static const char *const names[READING_COUNT] = {
        "temperature_celsius", "power_watts", "fan_percent", "core_clock_mhz", "memory_clock_mhz"};
    json_t *out = json_object();
    for (size_t i = 0; i < READING_COUNT; i++)
        json_object_set_new(out, names[i],
                            sensors->known >> i & 1 ? json_real(sensors->values[i]) : json_null());
    return out;
}

static json_t *describe_settings(const device_settings *given) {
    return json_pack("{sb so so so}", "enabled", !given->disabled, "memory_gib",
                     unless_zero((double)given->memory_bytes / GIB), "launch_ms",
                     unless_zero((double)given->launch / MILLISECOND), "max_temperature",
                     unless_zero((double)given->max_temperature));
}

static json_t *describe_gpu(const gpu_entry *g, bool brief) {
    const algorithm *alg = g->algorithm;
    json_t *out = json_pack(
        "{ss ss ss s[s*s*s*s*] ss? ss? sf sf}", "id", g->id, "state", g->state, "reason", g->reason,
        "conditions", g->slow ? "slow" : NULL, g->below_last_week ? "below_last_week" : NULL,
        g->below_model ? "below_model" : NULL, g->fee_suspicion ? "dodges_fee" : NULL, "algorithm",
        alg ? alg->name : NULL, "unit", alg ? alg->unit : NULL, "rate_claimed", g->rate_claimed,
        "rate_verified", g->rate_verified);
    if (brief)
        return out;
    json_t *detection = g->detection_seconds > 0 && g->detection_seconds < 0x1p53
                            ? json_integer(llround(g->detection_seconds))
                            : json_null();
    json_t *detail = json_pack(
        "{sf sf so ss ss ss so ss? ss sb so so so so so so}", "rate_verified_low", g->interval.low,
        "rate_verified_high", g->interval.high, "slow_detection_seconds", detection, "model",
        g->model, "vendor", g->vendor, "driver", g->driver, "memory_bytes", modest(g->memory_bytes),
        "pool", g->pool, "plan", g->plan, "hardened", g->hardened, "totals",
        describe_totals(&g->totals), "shares", share_counts(g->shares), "rate_last_week",
        unless_zero(g->usual.last_week), "rate_of_model", unless_zero(g->usual.model), "sensors",
        describe_sensors(&g->sensors), "settings", describe_settings(&g->settings));
    json_object_set_new(detail, "pays_fee", json_boolean(g->pays_fee));
    json_object_update(out, detail);
    json_decref(detail);
    return out;
}

static json_t *describe_rig(const rig_entry *r, bool brief) {
    json_t *devices = json_array();
    for (size_t i = 0; i < r->gpu_count; i++)
        json_array_append_new(devices, describe_gpu(&r->gpus[i], brief));
    json_t *applicants = json_array();
    for (const applicant_entry *a = r->applicants; a < r->applicants + r->applicant_count; a++)
        json_array_append_new(applicants, json_pack("{ss ss so}", "key", a->key, "address",
                                                    a->address, "owner", printable(a->owner)));
    return json_pack("{so so ss sb sb sb ss ss so so so}", "name", printable(r->name), "owner",
                     printable(r->owner), "key", r->key, "revoked", r->revoked, "connected",
                     r->connected, "withholds", r->withholds, "address", r->address,
                     "agent_version", r->agent_version, "finds_dropped", modest(r->finds_dropped),
                     "applicants", applicants, "devices", devices);
}

/* Of a pool that has a job: what keeps GPUs or pay from it. */
static const char *pool_trouble(const pool *p, const job *j, error *text) {
    if (j->leasing.obstacle)
        return j->leasing.obstacle;
    if (j->leasing.lacks_disk)
        return "waiting for the ledger to reserve nonces";
    const char *loss = overload_describe(p, text);
    return loss ? loss : "";
}

static json_t *describe_pool(const pool *p, const census *farm, instant now) {
    const pool_config *cfg = p->config;
    connection_view view = connection_look(p->connections[0]);
    for (size_t i = 1; i < p->connection_count && !view.job; i++)
        view = connection_look(p->connections[i]);
    for (size_t i = 0; i < p->workers.count && !view.job && p->health != POOL_DOWN; i++)
        view = connection_look(p->workers.items[i]->connection);
    json_t *difficulty =
        view.job ? json_sprintf("%.0f", target_difficulty(&view.job->offer.target)) : json_null();
    error trouble;
    const char *reason = view.job ? pool_trouble(p, view.job, &trouble) : view.reason;
    bool practice = cfg->url.scheme == SCHEME_PRACTICE;
    size_t gpus = census_gpus_of_pool(farm, cfg->name);
    return json_pack("{ss so ss ss sb sb sb sb sb so so so so so sf so}", "name", cfg->name, "url",
                     printable(cfg->url.text), "algorithm", cfg->algorithm->name, "protocol",
                     practice ? "practice" : cfg->protocol, "earns_nothing", practice, "healthy",
                     p->health != POOL_DOWN, "recovering", p->health == POOL_RECOVERING,
                     "suspended", standing_is_suspended(p->standing, now), "active", gpus > 0,
                     "reason", printable(reason), "gpus", modest(gpus), "connections",
                     modest(p->connection_count + p->workers.count), "rig_connections",
                     modest(p->workers.count), "difficulty", difficulty, "pay_lost",
                     p->overload.pay_lost, "shares", share_counts(p->shares));
}

static json_t *describe_ledger(const ledger *books) {
    ledger_health health = ledger_get_health(books);
    return json_pack("{so so so ss? so}", "alarm",
                     health.alarm ? printable(health.alarm) : json_null(), "waiting",
                     modest(health.waiting), "lost", modest(health.lost), "space_low",
                     health.space.low, "given_up", modest(health.space.given_up));
}

static json_t *describe_shipping(shipper *s) {
    shipper_health health = shipper_get_health(s);
    if (!health.configured)
        return json_null();
    return json_pack("{so so}", "alarm",
                     health.failing ? printable(health.cause.text) : json_null(), "behind_seconds",
                     modest(health.behind / SECOND));
}

typedef struct {
    json_t *summary; /* all but the rigs */
    census *farm;
    bool brief;
    const char *rig_in_full; /* in spite of that; or NULL */
} snapshot;

/* One rig at a time, since a large farm's whole tree would take several times its text. */
static bool write_document(const snapshot *shot, FILE *out) {
    enum { FORMAT = JSON_COMPACT | JSON_REAL_PRECISION(12) };
    fputc('{', out);
    bool fine = json_dumpf(shot->summary, out, FORMAT | JSON_EMBED) == 0;
    fputs(",\"rigs\":[", out);
    for (size_t i = 0; fine && i < shot->farm->rig_count; i++) {
        const rig_entry *r = &shot->farm->rigs[i];
        bool named = shot->rig_in_full && strcmp(r->name, shot->rig_in_full) == 0;
        json_t *entry = describe_rig(r, shot->brief && !named);
        fputs(i > 0 ? "," : "", out);
        fine = json_dumpf(entry, out, FORMAT) == 0;
        json_decref(entry);
    }
    return fputs("]}", out) != EOF && fine;
}

static http_reply render_status(void *taken) {
    snapshot *shot = taken;
    char *body = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&body, &size);
    bool fine = out && write_document(shot, out);
    fine = out && fclose(out) == 0 && fine;
    json_decref(shot->summary);
    census_free(shot->farm);
    free(shot);
    if (fine)
        return (http_reply){200, "application/json", .body = body};
    free(body);
    return http_text(500, "the status could not be written\n");
}

http_reply status_answer(void *context, http_request *request) {
    const status_sources *from = context;
    const intake *in = from->intake;
    instant now = clock_now();
    snapshot *shot = must_alloc(1, sizeof *shot);
    shot->brief = http_flag(request, "brief");
    shot->rig_in_full = http_parameter(request, "rig");
    shot->farm = census_take(fleet_roster(in->fleet), now);
    json_t *pools = json_array();
    for (size_t i = 0; i < in->pools->count; i++)
        json_array_append_new(pools, describe_pool(&in->pools->items[i], shot->farm, now));
    const partition *part = &from->config->partition;
    shot->summary =
        json_pack("{ss so so so so so so so so}", "version", ROOKERY_VERSION, "partition",
                  json_sprintf("%u/%u", part->number, part->count), "start_number",
                  modest(ledger_start_number(in->ledger)), "uptime_seconds",
                  modest((now - from->started) / SECOND), "pools", pools, "shares",
                  share_counts(in->shares), "faults", fault_counts(in->faults), "ledger",
                  describe_ledger(in->ledger), "pauses", pausing_describe(in->fleet));
    json_object_set_new(shot->summary, "postgres", describe_shipping(in->shipper));
    return http_later(render_status, shot);
}

http_reply status_health(void *context, http_request *request) {
    (void)context, (void)request;
    return http_text(200, "ok\n");
}

http_reply status_readiness(void *context, http_request *request) {
    (void)request;
    const status_sources *from = context;
    return pools_have_work(from->intake->pools) ? http_text(200, "ok\n")
                                                : http_text(503, "no pool has work\n");
}
