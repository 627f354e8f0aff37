/* rookery-agent worker: one device and one algorithm, for as long as the supervisor's socket is
 * open. It reports STARTING when its kernels are built, and IDLE when they have passed their
 * self-test; only then does it get leases. It sends a Want, with the newest id that it has read,
 * when one lease or none is open. */
#include <poll.h>

#include "agent/channel.h"
#include "agent/commands.h"
#include "agent/isolate.h"
#include "agent/meter.h"
#include "agent/orders.h"
#include "agent/settings.h"
#include "agent/stall.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/text.h"
#include "pow/words.h"

#define REPORT_INTERVAL (250 * MILLISECOND)

typedef struct {
    channel *supervisor;
    bool dismissed, hung;
    uint64_t lacked_bytes;
    const algorithm *alg;
    const char *device_id;
    solver *engine;
    solver_progress progress;
    meter speed;
    uint64_t newest_lease, asked_after;
    Wire__DeviceState reported;
    instant report_at;
} worker;

static void tell(worker *w, const Wire__Up *message) {
    if (!channel_send(w->supervisor, &message->base, true))
        w->dismissed = true;
}

static void report(worker *w, Wire__DeviceState state, const char *reason) {
    char plan[WIRE_LABEL_SIZE];
    char shown_reason[WIRE_REASON_SIZE];
    Wire__WorkTotal total = WIRE__WORK_TOTAL__INIT;
    total.algorithm = (char *)w->alg->name;
    total.finished = w->progress.finished;
    Wire__DeviceReport item = WIRE__DEVICE_REPORT__INIT;
    item.device = (char *)w->device_id;
    item.state = state;
    item.reason = text_printable(shown_reason, sizeof shown_reason, reason);
    item.plan = text_printable(plan, sizeof plan, w->progress.plan ? w->progress.plan : "");
    item.rate = meter_rate(&w->speed);
    item.work = (Wire__WorkTotal *[]){&total};
    item.n_work = 1;
    item.dead_work_ms = (uint64_t)(w->progress.dead_work / MILLISECOND);
    item.lacked_bytes = w->lacked_bytes;
    item.overflows = w->progress.overflows;
    item.slowest_abort_ms = (uint32_t)((w->progress.slowest_abort + MILLISECOND - 1) / MILLISECOND);
    if (!channel_report(w->supervisor, &item))
        w->dismissed = true;
    w->reported = state;
    w->report_at = clock_now() + REPORT_INTERVAL;
}

static void send_find(void *context, const find *result) {
    worker *w = context;
    Wire__Find found = WIRE__FIND__INIT;
    found.number = 1; /* The supervisor does the numbering. */
    found.lease = result->lease;
    found.device = (char *)w->device_id;
    found.algorithm = (char *)w->alg->name;
    found.counter = result->counter;
    found.score = result->has_digest ? load_le64(result->digest + 24) : 0;
    found.proof = (uint32_t *)result->proof;
    found.n_proof = w->alg->proof_size;
    tell(w, &UP_MESSAGE(FIND, find, &found));
}

static void ask(worker *w) {
    Wire__Want__Need need = WIRE__WANT__NEED__INIT;
    need.device = (char *)w->device_id;
    need.newest_lease = w->asked_after = w->newest_lease;
    Wire__Want want = WIRE__WANT__INIT;
    want.needs = (Wire__Want__Need *[]){&need};
    want.n_needs = 1;
    tell(w, &UP_MESSAGE(WANT, want, &want));
}

/* The state goes before the Want, so that an IDLE followed by a Want speaks of the newest lease. */
static void take_stock(worker *w) {
    instant now = clock_now();
    w->progress = solver_get_progress(w->engine);
    meter_update(&w->speed, w->progress.finished, !w->progress.idle, now);
    Wire__DeviceState state =
        w->progress.idle ? WIRE__DEVICE_STATE__IDLE : WIRE__DEVICE_STATE__MINING;
    if (state != w->reported || now >= w->report_at)
        report(w, state, "");
    if (w->progress.open_leases <= 1 && w->asked_after != w->newest_lease)
        ask(w);
}

static bool obey(worker *w, const Wire__Work *work, error *err) {
    for (size_t i = 0; i < work->n_cancels; i++)
        solver_cancel(w->engine, work->cancels[i]->lease, work->cancels[i]->abort_now);
    for (size_t i = 0; i < work->n_leases; i++) {
        lease next;
        if (!orders_read_lease(work, work->leases[i], &next, err))
            return false;
        if (!solver_add(w->engine, &next))
            return FAIL(err, "the solver refused a lease");
        w->newest_lease = next.id;
    }
    take_stock(w);
    return true;
}

static bool read_orders(worker *w, error *err) {
    const uint8_t *bytes = NULL;
    size_t size = 0;
    channel_result result;
    while ((result = channel_receive(w->supervisor, &bytes, &size)) == CHANNEL_MESSAGE) {
        Wire__Down *message = message_unpack_down(bytes, size, err);
        if (!message)
            return false;
        bool fine = message->body_case != WIRE__DOWN__BODY_WORK || obey(w, message->work, err);
        message_free(&message->base);
        if (!fine)
            return false;
    }
    w->dismissed = w->dismissed || result == CHANNEL_ENDED;
    return true;
}

static bool mine(worker *w, device_kind kind, error *err) {
    report(w, WIRE__DEVICE_STATE__STARTING, "");
    const instant began = clock_now();
    if (!solver_self_test(w->engine, err))
        return false;
    stall watch = stall_begin(kind, clock_now() - began, clock_now());
    const find_sink sink = {send_find, w};
    while (!w->dismissed) {
        take_stock(w);
        w->hung = !stall_check(&watch, &w->progress, clock_now(), err);
        if (w->hung)
            return false;
        if (w->progress.idle)
            poll(&(struct pollfd){.fd = CHANNEL_WORKER_DESCRIPTOR, .events = POLLIN}, 1,
                 REPORT_INTERVAL / MILLISECOND);
        if (!read_orders(w, err) || !solver_step(w->engine, &sink, err))
            return false;
    }
    take_stock(w);
    return true;
}

/* The controller chooses the algorithm, so --plan may have been meant for another. */
static void open_solver(worker *w, const settings *set, const device *dev, error *err) {
    solver_refusal refusal = SOLVER_FAULTY;
    solver_options options = settings_solver_options(set);
    options.refusal = &refusal;
    w->engine = solver_open(w->alg, dev, &options, err);
    if (refusal == SOLVER_UNKNOWN_PLAN) {
        log_warning("%s: %s; mining %s without --plan", dev->id, err->text, w->alg->name);
        options.plan = NULL;
        w->engine = solver_open(w->alg, dev, &options, err);
    }
    if (refusal == SOLVER_TOO_FULL)
        w->lacked_bytes = solver_least_memory(w->alg, dev);
}

static int work(const settings *set, const algorithm *alg, channel *supervisor) {
    worker w = {.supervisor = supervisor, .alg = alg, .device_id = set->devices};
    device_list list;
    error err;
    if (device_discover(set->devices, &list, &err))
        open_solver(&w, set, &list.items[0], &err);
    bool fine = w.engine && mine(&w, list.items[0].kind, &err);
    if (!fine)
        report(&w, w.hung ? WIRE__DEVICE_STATE__HUNG : WIRE__DEVICE_STATE__FAILED, err.text);
    if (w.engine)
        solver_close(&w.engine);
    channel_close(&w.supervisor);
    return fine ? EXIT_DONE : EXIT_FAILED;
}

int command_worker(int argc, char **argv, void *context) {
    (void)context;
    isolate_serve_supervisor("rookery-worker");
    const char *name = NULL;
    const option options[] = {{"algorithm", "NAME", "such as cuckatoo32", true, .text = &name}};
    const command cmd = {
        .name = "rookery-agent worker",
        .help = "Mines on one device for 'rookery-agent run', which starts it.",
        .options = options,
        .option_count = COUNT_OF(options),
    };
    settings set;
    int status = EXIT_USAGE;
    if (!settings_parse(&set, &cmd, argc, argv, &status))
        return status;
    error err;
    const algorithm *alg = algorithm_find(name, &err);
    if (!alg)
        return options_refuse(&cmd, "%s", err.text);
    channel *supervisor = channel_inherit();
    return supervisor ? work(&set, alg, supervisor)
                      : options_refuse(&cmd, "only 'rookery-agent run' can start a worker");
}
