#include "controller/farm/rig.h"

#include <stdlib.h>
#include <string.h>

#include "common/hex.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/number.h"
#include "common/shared.h"
#include "common/text.h"
#include "controller/model/target.h"

const char *device_state_name(Wire__DeviceState state) {
    static const char *const names[DEVICE_STATE_COUNT] = {
        "starting", "idle", "mining", "failed", "hung", "set_aside", "hot"};
    return (unsigned)state < DEVICE_STATE_COUNT ? names[state] : "unknown";
}

/* The one before it, or for the first itself. */
static const gpu *neighbour_of(const rig *r, const gpu *g) {
    for (size_t i = 1; i < r->gpu_count; i++) {
        if (r->gpus[i] == g)
            return r->gpus[i - 1];
    }
    return g;
}

static void empty(gpu *g) {
    seat_clear(&g->seat);
    shared_release(g->model);
    shared_release(g->vendor);
    shared_release(g->driver);
    shared_release(g->needs_mib);
    shared_release(g->reason);
    shared_release(g->plan);
    free(g->pause.reason);
    free(g->pause.foreign);
}

void rig_free(rig *r) {
    for (size_t i = 0; i < WIRE_MOST_DEVICES && r->gpus[i]; i++) {
        empty(r->gpus[i]);
        free(r->gpus[i]);
    }
    free(r->applicants);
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

/* Shares that await a verdict point to it, so it stays where it is, and keeps their count. */
void rig_forget_gpu(rig *r, gpu *g) {
    size_t at = 0;
    while (r->gpus[at] != g)
        at++;
    memmove(r->gpus + at, r->gpus + at + 1, (--r->gpu_count - at) * sizeof(gpu *));
    r->gpus[r->gpu_count] = g;
    empty(g);
    *g = (gpu){.seat = g->seat, .shares[OUTCOME_PENDING] = g->shares[OUTCOME_PENDING]};
    r->cards_changed = true;
}

/* A full list has a card that the rig does not list any more, and the new one takes its place. */
gpu *rig_add_gpu(rig *r, const char *id) {
    for (size_t at = 0; r->gpu_count == WIRE_MOST_DEVICES; at++) {
        if (!r->gpus[at]->present)
            rig_forget_gpu(r, r->gpus[at]);
    }
    gpu **place = &r->gpus[r->gpu_count++];
    if (!*place)
        *place = must_alloc(1, sizeof(gpu));
    text_copy((*place)->id, sizeof(*place)->id, id);
    return *place;
}

void rig_describe_gpu(rig *r, gpu *g, const char *model, const char *vendor, const char *driver,
                      uint64_t memory_bytes) {
    const gpu *like = neighbour_of(r, g);
    r->cards_changed |= shared_set_text(&g->model, model, like->model);
    r->cards_changed |= shared_set_text(&g->vendor, vendor, like->vendor);
    r->cards_changed |= shared_set_text(&g->driver, driver, like->driver);
    r->cards_changed |= g->memory_bytes != memory_bytes;
    g->memory_bytes = memory_bytes;
    shared_set_text(&g->reason, "", like->reason);
    shared_set_text(&g->plan, "", like->plan);
}

static uint32_t mib_above(uint64_t bytes) {
    return (uint32_t)MIN(bytes / MIB + 1, UINT32_MAX);
}

static void take_device(rig *r, gpu *g, const Wire__Device *dev) {
    rig_describe_gpu(r, g, dev->model, dev->vendor, dev->driver, dev->memory_bytes);
    g->present = true;
    g->sheet.running = false;
    g->state = WIRE__DEVICE_STATE__STARTING;
    g->sensors.known = 0;
    g->lacked_mib = 0;
    g->lack_holds_until = 0;
    uint32_t needs_mib[MOST_ALGORITHMS] = {0};
    for (size_t i = 0; i < dev->n_abilities; i++) {
        size_t index = algorithm_index(dev->abilities[i]->algorithm);
        uint64_t least = dev->abilities[i]->least_memory_bytes;
        if (index < algorithm_count() && least <= dev->memory_bytes)
            needs_mib[index] = mib_above(least);
    }
    const void *held = g->needs_mib;
    shared_set(&held, needs_mib, algorithm_count() * sizeof *needs_mib,
               neighbour_of(r, g)->needs_mib);
    g->needs_mib = held;
}

/* A known GPU keeps the better description that it had while it worked. */
static void take_missing(rig *r, const Wire__MissingDevice *dev) {
    gpu *g = rig_find_gpu(r, dev->id);
    if (!g && r->gpu_count == WIRE_MOST_DEVICES)
        return;
    if (!g) {
        g = rig_add_gpu(r, dev->id);
        rig_describe_gpu(r, g, dev->model, dev->vendor, "", 0);
    }
    shared_set_text(&g->reason, dev->reason, neighbour_of(r, g)->reason);
}

void rig_begin_session(rig *r, const peer *from, const Wire__Hello *hello, instant now) {
    r->connected = true;
    r->peer = *from;
    r->instance = hello->instance;
    r->heard_at = now;
    text_copy(r->agent_version, sizeof r->agent_version, hello->agent_version);
    for (size_t i = 0; i < r->gpu_count; i++) {
        gpu *g = r->gpus[i];
        g->present = false;
        shared_set_text(&g->reason, "", neighbour_of(r, g)->reason);
    }
    /* Known cards first, so that none of them loses its place to a new one. */
    for (size_t i = 0; i < hello->n_devices; i++) {
        gpu *known = rig_find_gpu(r, hello->devices[i]->id);
        if (known)
            take_device(r, known, hello->devices[i]);
    }
    for (size_t i = 0; i < hello->n_devices; i++) {
        if (!rig_find_gpu(r, hello->devices[i]->id))
            take_device(r, rig_add_gpu(r, hello->devices[i]->id), hello->devices[i]);
    }
    for (size_t i = 0; i < hello->n_missing_devices; i++)
        take_missing(r, hello->missing_devices[i]);
}

void rig_end_session(rig *r) {
    r->connected = false;
    for (size_t i = 0; i < r->gpu_count; i++)
        seat_end_session(&r->gpus[i]->seat);
}

void rig_match(rig *r, const device_list *devices, const pool_set *pools) {
    for (size_t i = 0; i < r->gpu_count; i++) {
        gpu *g = r->gpus[i];
        const gpu_traits traits = {r->record.name, g->model,        g->vendor,
                                   g->id,          g->memory_bytes, r->record.owner};
        g->settings = devices_choose(devices, &traits);
        uint64_t cap = g->settings.memory_bytes;
        memset(g->seat.able.algorithms, 0, sizeof g->seat.able.algorithms);
        for (size_t k = 0; g->needs_mib && k < algorithm_count(); k++) {
            uint32_t needs = g->needs_mib[k];
            if (needs > 0 && (cap == 0 || needs <= cap / MIB) &&
                (g->lacked_mib == 0 || needs < g->lacked_mib))
                fitness_add(&g->seat.able, k);
        }
        fitness_match(&g->seat.able, pools, &traits);
    }
}

static gpu_totals read_totals(const Wire__DeviceReport *report, const algorithm *alg) {
    gpu_totals totals = {.algorithm = alg,
                         .dead_work_ms = report->dead_work_ms,
                         .overflows = report->overflows,
                         .energy_mj = report->energy_mj,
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
    const grant_list *leases = &g->seat.grants;
    if (!leases->newest || leases->algorithm != g->seat.algorithm)
        return 0;
    return leases->algorithm->work_per_find * target_difficulty(&leases->hardest);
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

bool gpu_is_withdrawn(const gpu *g) {
    return g->settings.disabled || g->quarantined != 0;
}

static time_use use_of(const gpu *g, instant now) {
    if (gpu_is_withdrawn(g) && g->state != WIRE__DEVICE_STATE__MINING)
        return g->settings.disabled ? SPENT_PAUSED : SPENT_FAILED;
    if (gpu_pause_reason(g))
        return SPENT_PAUSED;
    switch (g->state) {
    case WIRE__DEVICE_STATE__HOT:
        return SPENT_PAUSED;
    case WIRE__DEVICE_STATE__HUNG:
        return SPENT_HUNG;
    case WIRE__DEVICE_STATE__STARTING:
        return SPENT_STARTING;
    case WIRE__DEVICE_STATE__FAILED:
    case WIRE__DEVICE_STATE__SET_ASIDE:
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
        entry.energy_mj = growth(g->totals.energy_mj, totals->energy_mj);
        entry.metered = g->sensors.known >> WIRE__SENSORS__READING__POWER & 1;
        if (totals->algorithm == g->totals.algorithm)
            entry.work = growth(g->totals.work, totals->work);
    }
    timesheet_note(&g->sheet, &entry, now);
    weigh_claim(r, g, entry.work);
    g->totals = *totals;
}

static gpu_sensors read_sensors(const Wire__Sensors *told) {
    if (!told)
        return (gpu_sensors){0};
    return (gpu_sensors){told->known,
                         {told->temperature_millicelsius / 1000.0, told->power_mw / 1000.0,
                          told->fan_percent, told->core_clock_mhz, told->memory_clock_mhz}};
}

bool gpu_is_failing(const gpu *g) {
    return g->state == WIRE__DEVICE_STATE__FAILED || g->state == WIRE__DEVICE_STATE__HUNG ||
           g->state == WIRE__DEVICE_STATE__SET_ASIDE;
}

static void take_report(const rig *r, gpu *g, const Wire__DeviceReport *report, instant now) {
    if (report->state != g->state)
        log_debug("rig %s: %s is %s%s%s", r->record.name, g->id, device_state_name(report->state),
                  *report->reason ? ": " : "", report->reason);
    g->state = report->state;
    if (gpu_is_failing(g))
        g->failed_at = now;
    if (g->state == WIRE__DEVICE_STATE__HOT)
        g->hot_at = now;
    g->retry_ordered &= g->state == WIRE__DEVICE_STATE__SET_ASIDE;
    g->sensors = read_sensors(report->sensors);
    const gpu *like = neighbour_of(r, g);
    shared_set_text(&g->reason, report->reason, like->reason);
    shared_set_text(&g->plan, report->plan, like->plan);
    const char *leased = g->seat.algorithm ? g->seat.algorithm->name : "";
    g->seat.claimed_rate = strcmp(report->algorithm, leased) == 0 ? report->rate : 0;
    /* Building kernels can take a minute, which says nothing about the card's rate. And a card that
     * has stopped must not go on showing the one that it had. */
    if (report->state == WIRE__DEVICE_STATE__STARTING || gpu_is_failing(g))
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

/* Returns whether it has changed. A move to another pool brings a lease that counts against no
 * limit, so a change that comes too soon waits for a later report. */
static bool take_shortage(gpu *g, const Wire__DeviceReport *report, instant now) {
    uint32_t lacked = report->lacked_bytes ? mib_above(report->lacked_bytes) : 0;
    if (lacked == g->lacked_mib || now < g->lack_holds_until)
        return false;
    g->lacked_mib = lacked;
    g->lack_holds_until = now + 10 * SECOND;
    return true;
}

bool rig_take_heartbeat(rig *r, const Wire__Heartbeat *heartbeat, instant now) {
    bool changed = false;
    r->finds_dropped = heartbeat->finds_dropped;
    for (size_t i = 0; i < heartbeat->n_devices; i++) {
        gpu *g = rig_find_gpu(r, heartbeat->devices[i]->device);
        if (!g || !g->present)
            continue;
        take_foreign_pause(g, heartbeat);
        take_report(r, g, heartbeat->devices[i], now);
        changed |= take_shortage(g, heartbeat->devices[i], now);
    }
    return changed;
}
