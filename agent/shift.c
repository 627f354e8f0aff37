#include "agent/shift.h"

#include <inttypes.h>

#include "common/log.h"

static bool is_starting(const shift *s) {
    return s->watch.phase == WORKER_BUILDING || s->watch.phase == WORKER_TESTING;
}

static bool is_at_work(const shift *s) {
    return is_starting(s) || s->watch.phase == WORKER_READY;
}

static void kill_worker(shift *s) {
    child_kill(s->worker);
    watchdog_enter(&s->watch, WORKER_KILLED);
}

static void fail(shift *s, Wire__DeviceState how, const char *why, instant now) {
    if (how == WIRE__DEVICE_STATE__HUNG) /* A tidy end would wait for the card. */
        kill_worker(s);
    else
        watchdog_enter(&s->watch, s->worker ? WORKER_LEAVING : NO_WORKER);
    s->mining = false;
    s->failed(s->context, how, why, now);
}

static void take_report(shift *s, const Wire__DeviceReport *report, instant now) {
    if (report->overflows > 0 && s->totals->worker_overflows == 0)
        log_warning("%s (%s): a full buffer lost %" PRIu64 " items, which may cost finds; the "
                    "controller's status keeps the count",
                    s->dev->id, s->dev->model, report->overflows);
    tally_count(s->totals, report);
    if (!is_at_work(s))
        return;
    if (report->state == WIRE__DEVICE_STATE__STARTING) {
        watchdog_enter(&s->watch, WORKER_TESTING);
    } else if (report->state == WIRE__DEVICE_STATE__IDLE ||
               report->state == WIRE__DEVICE_STATE__MINING) {
        if (is_starting(s))
            log_info("%s (%s): passed its self-test for %s; %s", s->dev->id, s->dev->model,
                     s->alg->name, report->plan);
        watchdog_enter(&s->watch, WORKER_READY);
        s->mining = report->state == WIRE__DEVICE_STATE__MINING;
    } else {
        s->lacked_bytes = report->lacked_bytes;
        bool hung = report->state == WIRE__DEVICE_STATE__HUNG;
        fail(s, hung ? report->state : WIRE__DEVICE_STATE__FAILED, report->reason, now);
    }
}

static void take_find(shift *s, const Wire__Find *found) {
    const lease_origin *origin = queue_origin(s->leases, found->lease);
    if (!origin) {
        log_warning("%s: dropped a find from a lease that is long over", s->dev->id);
        outbox_count_dropped(s->finds);
        return;
    }
    log_debug("%s: a find at %" PRIu64 " in lease %" PRIu64, s->dev->id, found->counter,
              origin->id);
    outbox_add(s->finds, origin, found);
}

static void on_message(void *context, const Wire__Up *message) {
    shift *s = context;
    if (message->body_case == WIRE__UP__BODY_FIND)
        take_find(s, message->find);
    else if (message->body_case == WIRE__UP__BODY_WANT && message->want->n_needs > 0)
        queue_worker_asked(s->leases, message->want->needs[0]->newest_lease);
    else if (message->body_case == WIRE__UP__BODY_HEARTBEAT && message->heartbeat->n_devices > 0)
        take_report(s, message->heartbeat->devices[0], clock_now());
    s->stirred(s->context);
}

static void on_end(void *context, const char *how) {
    shift *s = context;
    s->worker = NULL;
    if (is_at_work(s)) {
        error why;
        error_set(&why, "its worker %s", how);
        fail(s, WIRE__DEVICE_STATE__FAILED, why.text, clock_now());
    }
    watchdog_enter(&s->watch, NO_WORKER);
    s->mining = false;
    queue_worker_ended(s->leases);
    tally_set_worker(s->totals, NULL);
    s->stirred(s->context);
}

void shift_start(shift *s, const settings *set, const algorithm *alg, instant now) {
    const child_events events = {on_message, on_end, s};
    error err;
    log_info("%s (%s): starting %s", s->dev->id, s->dev->model, alg->name);
    s->alg = alg;
    s->lacked_bytes = 0;
    s->worker = child_start_worker(s->loop, set, s->dev, alg, &events, &err);
    if (!s->worker) {
        fail(s, WIRE__DEVICE_STATE__FAILED, err.text, now);
        return;
    }
    watchdog_enter(&s->watch, WORKER_BUILDING);
    tally_set_worker(s->totals, alg);
}

void shift_dismiss(shift *s) {
    if (is_starting(s)) { /* It reads nothing yet, and has nothing to report. */
        kill_worker(s);
    } else if (is_at_work(s)) {
        child_dismiss(s->worker);
        watchdog_enter(&s->watch, WORKER_LEAVING);
    }
}

static void pass_orders(shift *s, instant now) {
    orders next;
    orders_init(&next);
    queue_write_orders(s->leases, s->alg, s->dev->id, &next);
    if (next.work.n_cancels + next.work.n_leases > 0 && !child_send(s->worker, &next.message))
        fail(s, WIRE__DEVICE_STATE__FAILED, "its worker has stopped reading", now);
}

void shift_report_stuck(shift *s, instant now) {
    s->failed(s->context, WIRE__DEVICE_STATE__HUNG,
              "its worker is stuck in the driver and cannot be killed; see dmesg", now);
}

static void lose_patience(shift *s, instant now) {
    static const char *const faults[] = {
        [WORKER_BUILDING] = "its worker did not finish building its kernels; see dmesg",
        [WORKER_TESTING] = "its self-test does not end; see dmesg and its clocks",
        [WORKER_READY] = "its worker hangs in a driver call; see dmesg",
    };
    if (is_at_work(s)) {
        fail(s, WIRE__DEVICE_STATE__HUNG, faults[s->watch.phase], now);
    } else if (s->watch.phase == WORKER_LEAVING) {
        s->mining = false;
        kill_worker(s);
    } else {
        watchdog_enter(&s->watch, WORKER_STUCK);
        shift_report_stuck(s, now);
    }
}

void shift_advance(shift *s, instant now) {
    if (watchdog_is_overdue(&s->watch, now))
        lose_patience(s, now);
    if (s->watch.phase == WORKER_READY)
        pass_orders(s, now);
    const algorithm *next = queue_next_algorithm(s->leases);
    bool spent = !s->mining && queue_worker_is_short(s->leases);
    if (next && next != s->alg && (is_starting(s) || spent))
        shift_dismiss(s);
}

Wire__DeviceState shift_state(const shift *s) {
    if (is_starting(s))
        return WIRE__DEVICE_STATE__STARTING;
    return s->mining ? WIRE__DEVICE_STATE__MINING : WIRE__DEVICE_STATE__IDLE;
}

void shift_close(shift *s) {
    child_abandon(&s->worker);
}
