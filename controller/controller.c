#include "controller/controller.h"

#include <inttypes.h>
#include <sodium.h>
#include <string.h>
#include <unistd.h>

#include "common/log.h"
#include "common/memory.h"
#include "common/notify.h"
#include "common/version.h"
#include "controller/alerts/notifier.h"
#include "controller/config/state_dir.h"
#include "controller/farm/baseline.h"
#include "controller/farm/timekeeper.h"
#include "controller/http/routes.h"
#include "controller/postgres/shipper.h"
#include "controller/upstream/http.h"
#include "controller/upstream/tcp.h"
#include "controller/work/overload.h"
#include "controller/work/sizing.h"

enum { TICK_MS = RAMP_TICK / MILLISECOND, MOST_VERIFIERS = 8 };
enum { LOCAL_DAYS = 7, POOL_DAYS = 400 };

#define SWEEP_INTERVAL SECOND
#define LONGEST_WIND_DOWN (3 * SECOND)

static const int handled_signals[] = {SIGTERM, SIGINT, SIGHUP};

typedef struct {
    const char *path;
    config *started_with, *reloaded; /* a reload changes no key of key_for_restart() */
    int lock;
    notifier notifier;

    faults faults;
    pool_set pools;
    dispatcher dispatcher;
    intake intake; /* it holds the ledger, the verifiers and the fleet */
    timekeeper timekeeper;
    yardstick yardstick;
    status_sources status;
    http_server *http;
    watchman *watchman;

    uv_loop_t loop;
    uv_timer_t tick;
    uv_prepare_t before_sleep;
    uv_signal_t signals[COUNT_OF(handled_signals)];
    instant sweep_at, stop_by;
    size_t working; /* GPUs, at the last sweep */
} controller;

static bool has_news(controller *c, instant now) {
    bool news = pools_review(&c->pools, now);
    for (size_t i = 0; i < c->pools.count; i++)
        news |= c->pools.items[i].has_news;
    return spaces_poll_news(c->dispatcher.spaces) || news;
}

/* Whatever this turn of the loop has changed reaches the rigs before the loop sleeps. */
static void on_before_sleep(uv_prepare_t *handle) {
    controller *c = handle->data;
    instant now = clock_now();
    if (has_news(c, now) || now >= c->sweep_at) {
        c->working = fleet_sweep(c->intake.fleet, now);
        c->dispatcher.find_interval = sizing_find_interval(c->working, c->intake.in_hand);
        c->sweep_at = now + SWEEP_INTERVAL;
    }
    bool settled = c->intake.in_hand == 0 && c->intake.shares[OUTCOME_PENDING] == 0;
    /* Shares that wait for a slow disk have yet to go to their pools. */
    duration extra = c->intake.in_hand > 0 ? LEDGER_PATIENCE : 0;
    if (c->stop_by != NEVER && (settled || now - extra >= c->stop_by))
        uv_stop(&c->loop);
}

static void on_tick(uv_timer_t *handle) {
    controller *c = handle->data;
    notify_alive(&c->notifier, clock_now());
    pools_tick(&c->pools, clock_now());
    overload_review(&c->pools, clock_now());
    history_review(c->dispatcher.history, &c->pools, clock_now());
    fleet_ramp(c->intake.fleet, clock_now());
    grant_store_stock(&c->dispatcher.store, c->working);
    if (c->stop_by == NEVER)
        watchman_tick(c->watchman, clock_now());
    yardstick_tick(&c->yardstick, clock_now());
    timekeeper_tick(&c->timekeeper, fleet_roster(c->intake.fleet), c->intake.ledger, clock_now());
}

static bool same_endpoint(const endpoint *a, const endpoint *b) {
    return a->port == b->port && strcmp(a->host, b->host) == 0;
}

/* The first key that differs and that a running controller cannot change, or NULL. */
static const char *key_for_restart(const config *a, const config *b) {
    if (!same_endpoint(&a->listen, &b->listen))
        return "listen";
    if (!same_endpoint(&a->http, &b->http))
        return "http";
    if (strcmp(a->http_token ? a->http_token : "", b->http_token ? b->http_token : "") != 0)
        return "http_token";
    if (strcmp(a->state_dir, b->state_dir) != 0)
        return "state_dir";
    if (a->partition.number != b->partition.number || a->partition.count != b->partition.count)
        return "partition";
    return NULL;
}

static void set_retention(ledger *books, const config *cfg) {
    uint64_t days = cfg->keep_shares_days;
    ledger_keep(books, &(retention){days ? days : LOCAL_DAYS, days ? days : POOL_DAYS,
                                    cfg->max_ledger_bytes});
}

static bool reload(void *context, error *err) {
    controller *c = context;
    instant now = clock_now();
    if (c->stop_by != NEVER)
        return FAIL(err, "the controller is stopping");
    config *next = config_load(c->path, err);
    const char *fixed = next ? key_for_restart(c->started_with, next) : NULL;
    if (fixed)
        error_set(err, "%s: \"%s\" has changed, which takes a restart", c->path, fixed);
    if (!next || fixed) {
        error_set(err, "the configuration was not reloaded, and mining goes on as before: %s",
                  err->text);
        faults_report(&c->faults, FAULT_RELOAD_REFUSED, now, "%s", err->text);
        config_free(next);
        return false;
    }
    pools_configure(&c->pools, next, now);
    fleet_configure(c->intake.fleet, next);
    watchman_configure(c->watchman, next);
    shipper_configure(c->intake.shipper, next);
    set_retention(c->intake.ledger, next);
    config_free(c->reloaded);
    c->reloaded = next;
    c->sweep_at = now;
    log_info("reloaded %s", c->path);
    return true;
}

static void on_signal(uv_signal_t *handle, int number) {
    controller *c = handle->data;
    if (c->stop_by != NEVER)
        return;
    if (number == SIGHUP) {
        reload(c, &(error){0});
        return;
    }
    log_info("stopping");
    notify_stopping(&c->notifier);
    fleet_wind_down(c->intake.fleet);
    c->stop_by = clock_now() + LONGEST_WIND_DOWN;
}

static bool reserve_in_ledger(void *context, const uint8_t key[32], counter_range block,
                              ledger_reserved *done, void *done_context) {
    return ledger_reserve(context, key, block.first, block.count, done, done_context);
}

static void put_job_in_ledger(void *context, const leased_job *record) {
    ledger_put_job(context, record);
}

static void put_doubt_in_ledger(void *context, const char *cause) {
    ledger_put_doubt(context, cause);
}

static void prepare_leasing(controller *c) {
    const leasing_record *stored = ledger_known_leasing(c->intake.ledger);
    history_store store = {put_job_in_ledger, put_doubt_in_ledger, c->intake.ledger};
    c->intake.history = history_new(stored, &store, clock_now());
    counter_owner owner = {.partition = c->started_with->partition,
                           .start_number = ledger_start_number(c->intake.ledger),
                           .lane_offset = stored->lane_offset};
    randombytes_buf(&owner.salt, sizeof owner.salt);
    reservation_desk desk = {reserve_in_ledger, c->intake.ledger};
    c->dispatcher = (dispatcher){.pools = &c->pools,
                                 .spaces = spaces_new(&owner, &desk, c->intake.history),
                                 .history = c->intake.history,
                                 .faults = &c->faults,
                                 .find_interval = sizing_find_interval(0, 0)};
    c->pools.hooks = (connection_hooks){.transport = stream_transport(&c->loop),
                                        .http = post_transport(&c->loop),
                                        .verdicts = {intake_verdict, &c->intake},
                                        .faults = &c->faults};
    pools_configure(&c->pools, c->started_with, clock_now());
}

/* One core is left for the loop. */
static size_t verifier_count(void) {
    long cores = sysconf(_SC_NPROCESSORS_ONLN);
    return (size_t)MAX(1, MIN(cores - 1, MOST_VERIFIERS));
}

static bool open_parts(controller *c, error *err) {
    const config *cfg = c->started_with;
    intake *in = &c->intake;
    *in = (intake){.pools = &c->pools, .faults = &c->faults, .budget = &c->dispatcher.budget};
    c->lock = state_dir_claim(cfg->state_dir, err);
    if (c->lock >= 0)
        in->ledger = ledger_open(&c->loop, cfg->state_dir, err);
    if (!in->ledger)
        return false;
    log_info("rookery-controller %s, start %" PRIu64 ", partition %u/%u", ROOKERY_VERSION,
             ledger_start_number(in->ledger), cfg->partition.number, cfg->partition.count);
    set_retention(in->ledger, cfg);
    prepare_leasing(c);
    *in->budget = budget_make(verifier_count());
    in->verifier = verifier_open(&c->loop, in->budget->threads, intake_verified, in, err);
    fleet_parts parts = {cfg, in->ledger, &c->dispatcher, &c->faults, intake_find, in};
    if (in->verifier)
        in->fleet = fleet_open(&c->loop, &parts, err);
    if (in->fleet)
        in->shipper = shipper_open(cfg, err);
    if (!in->shipper)
        return false;
    c->yardstick = yardstick_make(&c->loop, cfg->state_dir, fleet_roster(in->fleet));
    c->watchman = watchman_open(&c->loop, cfg, in);
    c->status = (status_sources){cfg, in, clock_now(), reload, c};
    c->http = routes_open(&c->loop, &c->status, err);
    return c->http != NULL;
}

/* In this order, each part's last callbacks find the parts that they need. Returns whether the
 * ledger is whole. */
static bool close_parts(controller *c) {
    intake *in = &c->intake;
    yardstick_close(&c->yardstick);
    if (c->http)
        http_close(c->http);
    if (c->watchman)
        watchman_close(c->watchman);
    if (in->verifier)
        verifier_close(in->verifier);
    pools_close(&c->pools, clock_now());
    if (in->fleet)
        timekeeper_finish(&c->timekeeper, fleet_roster(in->fleet), in->ledger, clock_now());
    if (in->shipper)
        shipper_close(in->shipper);
    bool whole = !in->ledger || ledger_close(in->ledger);
    if (in->fleet)
        fleet_close(in->fleet);
    if (c->dispatcher.spaces)
        spaces_free(c->dispatcher.spaces);
    history_free(c->dispatcher.history);
    grant_store_close(&c->dispatcher.store);
    if (c->lock >= 0)
        close(c->lock);
    return whole;
}

/* Signals come first: one that arrives during the start waits for the loop. */
static void start_handles(controller *c) {
    for (size_t i = 0; i < COUNT_OF(c->signals); i++) {
        uv_signal_init(&c->loop, &c->signals[i]);
        c->signals[i].data = c;
        uv_signal_start(&c->signals[i], on_signal, handled_signals[i]);
    }
    uv_timer_init(&c->loop, &c->tick);
    uv_prepare_init(&c->loop, &c->before_sleep);
    c->tick.data = c->before_sleep.data = c;
    uv_timer_start(&c->tick, on_tick, 0, TICK_MS);
    uv_prepare_start(&c->before_sleep, on_before_sleep);
}

static void close_handles(controller *c) {
    for (size_t i = 0; i < COUNT_OF(c->signals); i++)
        uv_close((uv_handle_t *)&c->signals[i], NULL);
    uv_close((uv_handle_t *)&c->tick, NULL);
    uv_close((uv_handle_t *)&c->before_sleep, NULL);
}

int controller_run(const char *path, config *cfg) {
    controller c = {.path = path, .started_with = cfg, .notifier = notify_open(), .stop_by = NEVER};
    int status = uv_loop_init(&c.loop);
    if (status != 0) {
        log_error("cannot make the event loop: %s", uv_strerror(status));
        config_free(cfg);
        return EXIT_FAILED;
    }
    start_handles(&c);
    error err;
    bool opened = open_parts(&c, &err);
    if (c.lock >= 0)
        state_dir_hold_room(c.lock);
    if (opened) {
        notify_ready(&c.notifier);
        uv_run(&c.loop, UV_RUN_DEFAULT);
    } else {
        log_error("%s", err.text);
    }
    bool whole = close_parts(&c);
    close_handles(&c);
    uv_run(&c.loop, UV_RUN_DEFAULT);
    uv_loop_close(&c.loop);
    config_free(c.reloaded);
    config_free(cfg);
    return opened && whole ? EXIT_DONE : EXIT_FAILED;
}
