#include "agent/card.h"

#include <inttypes.h>
#include <stdlib.h>

#include "agent/child.h"
#include "agent/fit.h"
#include "agent/tally.h"
#include "common/log.h"
#include "common/memory.h"

#define LONGEST_START (900 * SECOND)
#define LONGEST_SILENCE (30 * SECOND)
#define LONGEST_FAREWELL (5 * SECOND)
#define FIRST_PAUSE SECOND
#define LONGEST_PAUSE (300 * SECOND)
#define GOOD_RUN (60 * SECOND) /* after which a failure counts as the first again */

typedef enum {
    NO_WORKER,
    WORKER_STARTING,
    WORKER_READY,
    WORKER_LEAVING, /* as it was asked to */
    WORKER_FAILED,  /* and has not ended yet */
} worker_phase;

struct card {
    const card_surroundings *around;
    device dev;
    lease_queue leases;
    tally totals;
    child *worker;
    worker_phase phase;
    const algorithm *alg; /* of the worker, or of the one that failed last */
    duration patience;    /* until the worker is killed, unless it speaks or ends */
    instant advanced_at, ready_since, restart_at;
    duration pause;
    bool stopped, held;
};

card *card_open(const card_surroundings *around, const device *dev, instant now) {
    card *c = must_alloc(1, sizeof *c);
    c->around = around;
    c->dev = *dev;
    c->advanced_at = now;
    tally_init(&c->totals, c->dev.id, now);
    return c;
}

void card_close(card **c) {
    child_abandon(&(*c)->worker);
    free(*c);
    *c = NULL;
}

const device *card_device(const card *c) {
    return &c->dev;
}

static bool is_in(const card *c, Wire__DeviceState state) {
    return c->totals.report.state == state;
}

static void fail(card *c, const char *why, instant now) {
    bool ran_well = c->phase == WORKER_READY && now - c->ready_since >= GOOD_RUN;
    c->pause = c->pause == 0 || ran_well ? FIRST_PAUSE : MIN(2 * c->pause, LONGEST_PAUSE);
    c->restart_at = now + c->pause;
    c->phase = c->worker ? WORKER_FAILED : NO_WORKER;
    c->patience = LONGEST_FAREWELL;
    c->totals.report.rate = 0;
    tally_set_state(&c->totals, WIRE__DEVICE_STATE__FAILED, why, now);
    log_error("%s (%s): %s; trying again in %" PRId64 " s", c->dev.id, c->dev.model, why,
              c->pause / SECOND);
}

static bool is_at_work(const card *c) {
    return c->phase == WORKER_STARTING || c->phase == WORKER_READY;
}

static void take_report(card *c, const Wire__DeviceReport *report, instant now) {
    if (report->overflows > 0 && c->totals.worker_overflows == 0)
        log_warning("%s (%s): a full buffer lost %" PRIu64 " items, which may cost finds; the "
                    "controller's status keeps the count",
                    c->dev.id, c->dev.model, report->overflows);
    tally_count(&c->totals, report);
    if (!is_at_work(c))
        return;
    if (report->state != WIRE__DEVICE_STATE__IDLE && report->state != WIRE__DEVICE_STATE__MINING) {
        fail(c, report->reason, now);
        return;
    }
    if (c->phase == WORKER_STARTING) {
        log_info("%s (%s): passed its self-test for %s; %s", c->dev.id, c->dev.model, c->alg->name,
                 report->plan);
        c->phase = WORKER_READY;
        c->ready_since = now;
    }
    c->patience = LONGEST_SILENCE;
    tally_set_state(&c->totals, report->state, "", now);
}

static void take_find(card *c, const Wire__Find *found) {
    const lease_origin *origin = queue_origin(&c->leases, found->lease);
    if (!origin) {
        log_warning("%s: dropped a find from a lease that is long over", c->dev.id);
        outbox_count_dropped(c->around->finds);
        return;
    }
    log_debug("%s: a find at %" PRIu64 " in lease %" PRIu64, c->dev.id, found->counter, origin->id);
    outbox_add(c->around->finds, origin, found);
}

static void on_message(void *context, const Wire__Up *message) {
    card *c = context;
    if (message->body_case == WIRE__UP__BODY_FIND)
        take_find(c, message->find);
    else if (message->body_case == WIRE__UP__BODY_WANT && message->want->n_needs > 0)
        queue_worker_asked(&c->leases, message->want->needs[0]->newest_lease);
    else if (message->body_case == WIRE__UP__BODY_HEARTBEAT && message->heartbeat->n_devices > 0)
        take_report(c, message->heartbeat->devices[0], clock_now());
    c->around->stirred(c->around->context);
}

static void on_end(void *context, const char *how) {
    card *c = context;
    c->worker = NULL;
    if (is_at_work(c)) {
        error why;
        error_set(&why, "its worker %s", how);
        fail(c, why.text, clock_now());
    } else if (c->phase == WORKER_LEAVING) {
        tally_set_state(&c->totals, WIRE__DEVICE_STATE__IDLE, "", clock_now());
    }
    c->phase = NO_WORKER;
    queue_worker_ended(&c->leases);
    tally_set_worker(&c->totals, NULL);
    c->around->stirred(c->around->context);
}

static void start_worker(card *c, const algorithm *alg, instant now) {
    const child_events events = {on_message, on_end, c};
    error err;
    log_info("%s (%s): starting %s", c->dev.id, c->dev.model, alg->name);
    c->alg = alg;
    c->worker = child_start(c->around->loop, c->around->set, c->dev.id, alg, &events, &err);
    if (!c->worker) {
        fail(c, err.text, now);
        return;
    }
    c->phase = WORKER_STARTING;
    c->patience = LONGEST_START;
    tally_set_worker(&c->totals, alg);
    tally_set_state(&c->totals, WIRE__DEVICE_STATE__STARTING, "", now);
}

/* One that is still starting reads nothing, and has nothing to report. */
static void dismiss_worker(card *c) {
    (c->phase == WORKER_READY ? child_dismiss : child_kill)(c->worker);
    c->phase = WORKER_LEAVING;
    c->patience = LONGEST_FAREWELL;
}

static void pass_orders(card *c, instant now) {
    orders next;
    orders_init(&next);
    queue_write_orders(&c->leases, c->alg, c->dev.id, &next);
    if (next.work.n_cancels + next.work.n_leases > 0 && !child_send(c->worker, &next.message))
        fail(c, "its worker has stopped reading", now);
}

/* Only time in which the supervisor ran counts, so a suspended rig blames no worker. */
static void watch_worker(card *c, instant now) {
    if (c->patience <= 0)
        return;
    c->patience -= MIN(now - c->advanced_at, SECOND);
    if (c->patience > 0)
        return;
    if (c->phase == WORKER_STARTING)
        fail(c, "its worker did not finish building and testing its kernels; see dmesg", now);
    else if (c->phase == WORKER_READY)
        fail(c, "its worker hangs in a driver call; see dmesg", now);
    child_kill(c->worker);
}

void card_advance(card *c, instant now) {
    queue_expire(&c->leases, now);
    if (c->worker)
        watch_worker(c, now);
    c->advanced_at = now;
    if (c->phase == WORKER_READY)
        pass_orders(c, now);
    const algorithm *next = queue_next_algorithm(&c->leases);
    bool spent = is_in(c, WIRE__DEVICE_STATE__IDLE) && queue_worker_is_short(&c->leases);
    if (next && next != c->alg &&
        (c->phase == WORKER_STARTING || (c->phase == WORKER_READY && spent)))
        dismiss_worker(c);
    if (c->phase == NO_WORKER && !c->stopped && !c->held && now >= c->restart_at &&
        (next || is_in(c, WIRE__DEVICE_STATE__FAILED)))
        start_worker(c, next ? next : c->alg, now);
}

bool card_add_lease(card *c, const lease_terms *terms, const lease *work, error *err) {
    if (c->held)
        return true;
    return fit_check(terms->alg, &c->dev, c->around->set->memory_cap, err) &&
           (queue_add(&c->leases, terms, work) ||
            FAIL(err, "%d leases are waiting already", QUEUE_MOST_WAITING));
}

void card_cancel_lease(card *c, const lease_origin *origin, bool abort_now) {
    queue_cancel(&c->leases, origin, abort_now);
}

void card_drop_leases(card *c) {
    queue_expire(&c->leases, NEVER);
}

void card_set_paused(card *c, bool paused) {
    if (paused && !c->held)
        card_drop_leases(c);
    c->held = paused;
}

bool card_wants_lease(const card *c) {
    return !c->stopped && !c->held && !is_in(c, WIRE__DEVICE_STATE__FAILED) &&
           !queue_next_algorithm(&c->leases) && queue_worker_is_short(&c->leases);
}

Wire__DeviceReport *card_report(card *c, instant now) {
    tally_set_state(&c->totals, c->totals.report.state, NULL, now);
    return &c->totals.report;
}

const char *card_state_name(const card *c, const char **reason) {
    static const char *const names[] = {"starting", "idle", "mining", "failed"};
    *reason = c->totals.reason;
    return c->held && is_in(c, WIRE__DEVICE_STATE__IDLE) ? "paused" : names[c->totals.report.state];
}

void card_stop(card *c, instant now) {
    c->stopped = true;
    card_drop_leases(c);
    card_advance(c, now);
    if (is_at_work(c))
        dismiss_worker(c);
}

bool card_has_worker(const card *c) {
    return c->worker != NULL;
}
