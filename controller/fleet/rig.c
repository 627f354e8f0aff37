#include "controller/fleet/rig.h"

#include <stdlib.h>
#include <string.h>

#include "common/hex.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/text.h"
#include "controller/upstream/target.h"

const char *device_state_name(Wire__DeviceState state) {
    static const char *const names[DEVICE_STATE_COUNT] = {"starting", "idle", "mining", "failed"};
    return (unsigned)state < DEVICE_STATE_COUNT ? names[state] : "unknown";
}

static void set_text(char **held, const char *text) {
    if (*held && strcmp(*held, text) == 0)
        return;
    free(*held);
    *held = must_copy(text);
}

void rig_free(rig *r) {
    for (size_t i = 0; i < r->gpu_count; i++) {
        gpu *g = r->gpus[i];
        seat_clear(&g->seat);
        free(g->model);
        free(g->vendor);
        free(g->driver);
        free(g->reason);
        free(g->plan);
        free(g->pause.reason);
        free(g->pause.foreign);
        free(g);
    }
    free(r);
}

char *rig_key_text(const ledger_key key, char text[KEY_TEXT_SIZE]) {
    return hex_encode(key, KEY_TEXT_SIZE / 2, text);
}

gpu *rig_find_gpu(const rig *r, const char *id) {
    for (size_t i = 0; i < r->gpu_count; i++) {
        if (strcmp(r->gpus[i]->id, id) == 0)
            return r->gpus[i];
    }
    return NULL;
}

/* A full list has a card that this Hello leaves out, and the new one takes its place. */
static gpu *make_room(rig *r) {
    if (r->gpu_count < WIRE_MOST_DEVICES)
        return r->gpus[r->gpu_count++] = must_alloc(1, sizeof(gpu));
    size_t at = 0;
    while (r->gpus[at]->present)
        at++;
    gpu *g = r->gpus[at];
    seat_clear(&g->seat);
    g->sheet = (timesheet){0};
    g->suspicion = (suspicion){0};
    for (size_t i = 0; i < OUTCOME_COUNT; i++) {
        if (i != OUTCOME_PENDING) /* their verdicts will still come */
            g->shares[i] = 0;
    }
    return g;
}

static void describe(gpu *g, const Wire__Device *dev) {
    text_copy(g->id, sizeof g->id, dev->id);
    set_text(&g->model, dev->model);
    set_text(&g->vendor, dev->vendor);
    set_text(&g->driver, dev->driver);
    set_text(&g->reason, "");
    set_text(&g->plan, "");
    g->memory_bytes = dev->memory_bytes;
    g->present = true;
    g->sheet.running = false;
    g->state = WIRE__DEVICE_STATE__STARTING;
    g->seat.able = (fitness){0};
    for (size_t i = 0; i < dev->n_abilities; i++) {
        size_t index = algorithm_index(dev->abilities[i]->algorithm);
        if (index < algorithm_count() && dev->abilities[i]->least_memory_bytes <= dev->memory_bytes)
            fitness_add(&g->seat.able, index);
    }
}

void rig_begin_session(rig *r, const peer *from, const Wire__Hello *hello, instant now) {
    r->connected = true;
    r->peer = *from;
    r->instance = hello->instance;
    r->heard_at = now;
    text_copy(r->agent_version, sizeof r->agent_version, hello->agent_version);
    for (size_t i = 0; i < r->gpu_count; i++)
        r->gpus[i]->present = false;
    /* Known cards first, so that none of them loses its place to a new one. */
    for (size_t i = 0; i < hello->n_devices; i++) {
        gpu *known = rig_find_gpu(r, hello->devices[i]->id);
        if (known)
            describe(known, hello->devices[i]);
    }
    for (size_t i = 0; i < hello->n_devices; i++) {
        if (!rig_find_gpu(r, hello->devices[i]->id))
            describe(make_room(r), hello->devices[i]);
    }
}

void rig_end_session(rig *r) {
    r->connected = false;
    for (size_t i = 0; i < r->gpu_count; i++)
        seat_end_session(&r->gpus[i]->seat);
}

void rig_match_pools(rig *r, const pool_set *pools) {
    for (size_t i = 0; i < r->gpu_count; i++) {
        gpu *g = r->gpus[i];
        const gpu_traits traits = {r->record.name, g->model,        g->vendor,
                                   g->id,          g->memory_bytes, r->record.owner};
        fitness_match(&g->seat.able, pools, &traits);
    }
}

static gpu_totals read_totals(const Wire__DeviceReport *report, const algorithm *alg) {
    gpu_totals totals = {.algorithm = alg,
                         .dead_work_ms = report->dead_work_ms,
                         .overflows = report->overflows,
                         .slowest_abort_ms = report->slowest_abort_ms};
    for (size_t i = 0; i < report->n_work; i++) {
        if (alg && strcmp(report->work[i]->algorithm, alg->name) == 0)
            totals.work = report->work[i]->finished;
    }
    for (size_t i = 0; i < report->n_states; i++) {
        if ((unsigned)report->states[i]->state < DEVICE_STATE_COUNT)
            totals.state_ms[report->states[i]->state] = report->states[i]->ms;
    }
    return totals;
}

double gpu_work_per_find(const gpu *g) {
    const u256 *hardest = NULL;
    for (const grant *each = g->seat.grants.newest; each; each = each->older) {
        if (each->job->algorithm == g->seat.algorithm &&
            (!hardest || u256_compare(&each->target, hardest) < 0))
            hardest = &each->target;
    }
    return hardest ? g->seat.algorithm->work_per_find * target_difficulty(hardest) : 0;
}

/* Work as a number of finds. Without a lease there is nothing that it could have found. */
static double in_finds(const gpu *g, double work) {
    double each = gpu_work_per_find(g);
    return each > 0 ? work / suspicion_unit(each, g->seat.claimed_rate) : 0;
}

void gpu_take_credit(gpu *g, double work, instant now) {
    meter_add(&g->seat.proved, work, now);
    suspicion_prove(&g->suspicion, in_finds(g, work));
}

void rig_take_score(rig *r, const grant *source, const u256 *score) {
    const u256 *wanted = &source->job->offer.target;
    bool was_suspected = r->withholding.suspected;
    withholding_note(&r->withholding,
                     target_difficulty(&source->target) / target_difficulty(wanted),
                     u256_compare(score, wanted) <= 0);
    if (r->withholding.suspected && !was_suspected)
        log_warning("rig %s seems to withhold shares: far too few of its finds meet the pool's "
                    "target; check what it runs, or revoke it",
                    r->record.name);
}

static void weigh_claim(const rig *r, gpu *g, uint64_t work) {
    bool was_slow = g->suspicion.slow;
    suspicion_claim(&g->suspicion, in_finds(g, (double)work));
    if (g->suspicion.slow && !was_slow)
        log_warning("rig %s: %s is slow: it finds far less than the work that it claims should "
                    "give; check its clocks and temperature",
                    r->record.name, g->id);
}

const char *gpu_pause_reason(const gpu *g) {
    const gpu_pause *p = &g->pause;
    if (g->state == WIRE__DEVICE_STATE__MINING || (!g->seat.paused && !p->foreign))
        return NULL;
    if (p->due)
        return p->reason;
    return p->foreign && p->lift == LIFT_NONE ? p->foreign : "waiting for its turn to resume";
}

static time_use use_of(const gpu *g, instant now) {
    if (gpu_pause_reason(g))
        return SPENT_PAUSED;
    switch (g->state) {
    case WIRE__DEVICE_STATE__STARTING:
        return SPENT_STARTING;
    case WIRE__DEVICE_STATE__FAILED:
        return SPENT_FAILED;
    case WIRE__DEVICE_STATE__MINING: /* A GPU asks for leases only where it works. */
        return now < g->seat.engaged_until ? SPENT_MINING : SPENT_ELSEWHERE;
    default:
        return SPENT_NO_WORK;
    }
}

/* An agent's totals wrap at 2^64, and never fall unless it lies. */
static uint64_t growth(uint64_t before, uint64_t after) {
    return after - before <= INT64_MAX ? after - before : 0;
}

/* The first report of a session only sets the mark: its totals may hold anything. */
static void take_totals(const rig *r, gpu *g, const gpu_totals *totals, instant now) {
    timesheet_entry entry = {.use = use_of(g, now), .algorithm = totals->algorithm};
    if (g->sheet.running && g->sheet.use != SPENT_ELSEWHERE) {
        entry.dead_ms = growth(g->totals.dead_work_ms, totals->dead_work_ms);
        if (totals->algorithm == g->totals.algorithm)
            entry.work = growth(g->totals.work, totals->work);
    }
    timesheet_note(&g->sheet, &entry, clock_unix_time());
    weigh_claim(r, g, entry.work);
    g->totals = *totals;
}

static void take_report(const rig *r, gpu *g, const Wire__DeviceReport *report, instant now) {
    if (report->state != g->state)
        log_debug("rig %s: %s is %s%s%s", r->record.name, g->id, device_state_name(report->state),
                  *report->reason ? ": " : "", report->reason);
    g->state = report->state;
    if (g->state == WIRE__DEVICE_STATE__FAILED)
        g->failed_at = now;
    set_text(&g->reason, report->reason);
    set_text(&g->plan, report->plan);
    const char *leased = g->seat.algorithm ? g->seat.algorithm->name : "";
    g->seat.claimed_rate = strcmp(report->algorithm, leased) == 0 ? report->rate : 0;
    /* Building kernels can take a minute, which says nothing about the card's rate. */
    if (report->state == WIRE__DEVICE_STATE__STARTING)
        g->seat.proved = meter_start(now);
    gpu_totals totals = read_totals(report, g->seat.algorithm);
    take_totals(r, g, &totals, now);
}

/* The agent has dropped the leases of a paused GPU, and will ask when it wants one. */
static void take_foreign_pause(gpu *g, const Wire__Heartbeat *heartbeat) {
    gpu_pause *p = &g->pause;
    free(p->foreign);
    p->foreign = NULL;
    p->foreign_absent = false;
    for (size_t i = 0; i < heartbeat->n_pauses; i++) {
        const Wire__Pause *told = heartbeat->pauses[i];
        if (strcmp(told->device, g->id) != 0)
            continue;
        p->foreign = must_format("%s (at %s)", told->reason, told->controller);
        p->foreign_scope = told->scope;
        p->foreign_absent = told->absent;
        g->seat.engaged_until = 0;
    }
    if (!p->foreign_absent)
        p->lift = LIFT_NONE;
}

void rig_take_heartbeat(rig *r, const Wire__Heartbeat *heartbeat, instant now) {
    r->finds_dropped = heartbeat->finds_dropped;
    for (size_t i = 0; i < heartbeat->n_devices; i++) {
        gpu *g = rig_find_gpu(r, heartbeat->devices[i]->device);
        if (!g || !g->present)
            continue;
        take_foreign_pause(g, heartbeat);
        take_report(r, g, heartbeat->devices[i], now);
    }
}
