#include "agent/supervisor.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "agent/fit.h"
#include "agent/greeting.h"
#include "agent/holds.h"
#include "agent/rescan.h"
#include "agent/status_file.h"
#include "agent/unsent.h"
#include "agent/uplink.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/number.h"

enum { TICK_MS = 100 };
#define LONGEST_STOP (8 * SECOND) /* Docker kills after 10 s */

static const int stop_signals[] = {SIGTERM, SIGINT};

typedef struct supervisor supervisor;

/* One controller, and what its session knows. */
typedef struct {
    supervisor *owner;
    size_t index;
    uplink *link;
    instant beat_at;
    uint64_t newest_lease[MOST_DEVICES];
    Wire__DeviceState told[MOST_DEVICES];
    bool barred;
    directives wishes;
    Wire__Verdicts verdicts;
} employer;

struct supervisor {
    uv_loop_t loop;
    uv_timer_t tick;
    uv_signal_t signals[COUNT_OF(stop_signals)];
    const rig_description *rig;
    device_list devices; /* in the order of the cards */
    Wire__Hello *hello;
    rescan *rescans; /* may be NULL */
    card_surroundings around;
    card *cards[MOST_DEVICES];
    bool asked[MOST_DEVICES];    /* the active controller has heard of the card's present need */
    bool can_wait[MOST_DEVICES]; /* its newest lease lasts for many ticks */
    size_t card_count;
    holds *holds;
    employer employers[MOST_OPTION_VALUES];
    size_t employer_count, active;
    uint64_t drops_logged;
    status_file *status; /* may be NULL */
    notifier systemd;
    instant stop_by; /* NEVER while it runs */
};

static void drop_leases(supervisor *s) {
    for (size_t i = 0; i < s->card_count; i++) {
        card_drop_leases(s->cards[i]);
        s->asked[i] = s->can_wait[i] = false;
    }
}

static void note_rival(employer *e, const standing *list) {
    size_t rival = choice_rival(list, e->index);
    if (rival != NO_CONTROLLER && !e->barred)
        log_error("refusing to work for %s: its partition %" PRIu32 "/%" PRIu32 " overlaps %" PRIu32
                  "/%" PRIu32 " of %s; give each its own, such as \"1/2\" and \"2/2\"",
                  uplink_name(e->link), list[e->index].partition, list[e->index].partition_count,
                  list[rival].partition, list[rival].partition_count,
                  uplink_name(e->owner->employers[rival].link));
    e->barred = rival != NO_CONTROLLER;
}

/* With no controller, the cards keep to what the last one said. */
static void follow_directives(supervisor *s) {
    if (s->active == NO_CONTROLLER)
        return;
    const directives *wishes = &s->employers[s->active].wishes;
    s->around.starts.interval = wishes->start_interval;
    for (size_t i = 0; i < s->card_count; i++)
        card_follow(s->cards[i], &wishes->devices[i]);
}

static void choose(supervisor *s) {
    standing list[MOST_OPTION_VALUES];
    for (size_t i = 0; i < s->employer_count; i++) {
        list[i] = uplink_standing(s->employers[i].link);
        note_rival(&s->employers[i], list);
    }
    size_t chosen = choice_make(list, s->employer_count, s->active);
    bool changed = chosen != s->active;
    s->active = chosen;
    follow_directives(s);
    if (!changed)
        return;
    drop_leases(s);
    if (chosen != NO_CONTROLLER && s->employer_count > 1)
        log_info("working for %s", uplink_name(s->employers[chosen].link));
}

/* Cards that can wait ask at the next tick, so that after a new job they do so in one message. */
static void send_wants(supervisor *s, bool is_tick) {
    if (s->active == NO_CONTROLLER)
        return;
    employer *e = &s->employers[s->active];
    Wire__Want__Need needs[MOST_DEVICES];
    Wire__Want__Need *need_list[MOST_DEVICES];
    Wire__Want want = WIRE__WANT__INIT;
    want.needs = need_list;
    for (size_t i = 0; i < s->card_count; i++) {
        if (s->asked[i] || (s->can_wait[i] && !is_tick) || !card_wants_lease(s->cards[i]))
            continue;
        s->asked[i] = true;
        wire__want__need__init(&needs[i]);
        needs[i].device = (char *)card_device(s->cards[i])->id;
        needs[i].newest_lease = e->newest_lease[i];
        need_list[want.n_needs++] = &needs[i];
    }
    if (want.n_needs > 0)
        uplink_send(e->link, &UP_MESSAGE(WANT, want, &want));
}

static bool send_find(void *link, const Wire__Find *found) {
    return uplink_send(link, &UP_MESSAGE(FIND, find, (Wire__Find *)found));
}

/* Does all that cannot wait for the next tick. */
static void settle(void *context) {
    supervisor *s = context;
    instant now = clock_now();
    for (size_t i = 0; i < s->card_count; i++)
        card_advance(s->cards[i], now);
    for (size_t i = 0; i < s->employer_count; i++)
        outbox_flush(s->around.finds, i, now, send_find, s->employers[i].link);
    send_wants(s, false);
}

/* Whether another controller has paused the device. An absent one's pause is told first, since
 * only that one can be lifted from here. */
static bool find_foreign_pause(const employer *e, size_t at, Wire__Pause *out) {
    const supervisor *s = e->owner;
    bool found = false;
    for (size_t i = 0; i < s->employer_count; i++) {
        const Wire__Pause *held = holds_find(s->holds, i, s->devices.items[at].id);
        bool absent = !uplink_standing(s->employers[i].link).in_session;
        if (held && i != e->index && (!found || absent)) {
            *out = *held;
            out->absent = absent;
            found = true;
        }
    }
    return found;
}

/* Sends a Heartbeat when one is due, or a device has changed its state. */
static void beat(employer *e, instant now) {
    supervisor *s = e->owner;
    Wire__DeviceReport *reports[MOST_DEVICES];
    bool changed = false;
    for (size_t i = 0; i < s->card_count; i++) {
        reports[i] = card_report(s->cards[i], now);
        changed = changed || reports[i]->state != e->told[i];
        e->told[i] = reports[i]->state;
    }
    if (now >= e->beat_at) {
        e->beat_at = now + uplink_heartbeat_interval(e->link);
        if (e->index == s->active)
            memset(s->asked, 0, sizeof s->asked);
    } else if (!changed) {
        return;
    }
    Wire__Heartbeat heartbeat = WIRE__HEARTBEAT__INIT;
    Wire__Pause pauses[MOST_DEVICES];
    Wire__Pause *pause_list[MOST_DEVICES];
    heartbeat.pauses = pause_list;
    for (size_t i = 0; i < s->card_count; i++) {
        if (find_foreign_pause(e, i, &pauses[i]))
            pause_list[heartbeat.n_pauses++] = &pauses[i];
    }
    heartbeat.devices = reports;
    heartbeat.n_devices = s->card_count;
    heartbeat.finds_dropped = outbox_dropped(s->around.finds);
    uplink_send(e->link, &UP_MESSAGE(HEARTBEAT, heartbeat, &heartbeat));
}

/* Returns `card_count` when there is no such device. */
static size_t find_card(const supervisor *s, const char *id) {
    size_t at = 0;
    while (at < s->card_count && strcmp(card_device(s->cards[at])->id, id) != 0)
        at++;
    return at;
}

static bool add_lease(employer *e, const Wire__Work *work, const Wire__Lease *item, error *err) {
    supervisor *s = e->owner;
    size_t at = find_card(s, item->device);
    if (at == s->card_count)
        return FAIL(err, "this rig has no such device");
    if (item->id <= e->newest_lease[at])
        return FAIL(err, "its id is not above the last one's, so it may be a repeat");
    e->newest_lease[at] = item->id;
    if (e->index != s->active)
        return true;
    const lease_terms terms = {
        .origin = {e->index, uplink_start_number(e->link), item->id},
        .alg = algorithm_find(work->headers[item->header]->algorithm, err),
        .expires = clock_now() + item->lifetime_ms * MILLISECOND,
    };
    lease range;
    if (!terms.alg || !orders_read_lease(work, item, &range, err) ||
        !card_add_lease(s->cards[at], &terms, &range, err))
        return false;
    s->asked[at] = false;
    double rate = card_report(s->cards[at], clock_now())->rate;
    s->can_wait[at] =
        s->card_count > 1 && rate > 0 && (double)(range.last - range.first) > rate / 2;
    log_debug("%s: lease %" PRIu64 " from %s: %s first=%" PRIu64 " last=%" PRIu64, item->device,
              item->id, uplink_name(e->link), terms.alg->name, range.first, range.last);
    return true;
}

static void take_work(employer *e, const Wire__Work *work) {
    for (size_t i = 0; i < work->n_cancels; i++) {
        const lease_origin origin = {e->index, uplink_start_number(e->link),
                                     work->cancels[i]->lease};
        for (size_t at = 0; at < e->owner->card_count; at++)
            card_cancel_lease(e->owner->cards[at], &origin, work->cancels[i]->abort_now);
    }
    for (size_t i = 0; i < work->n_leases; i++) {
        const Wire__Lease *item = work->leases[i];
        error why;
        if (!add_lease(e, work, item, &why))
            log_warning("%s: passed over lease %" PRIu64 " from %s: %s", item->device, item->id,
                        uplink_name(e->link), why.text);
    }
}

/* The other controllers hear of it at the next tick. */
static void follow_pauses(supervisor *s) {
    for (size_t i = 0; i < s->card_count; i++) {
        bool paused = holds_cover(s->holds, s->devices.items[i].id);
        card_set_paused(s->cards[i], paused);
        s->asked[i] &= !paused;
    }
    for (size_t i = 0; i < s->employer_count; i++)
        s->employers[i].beat_at = 0;
}

/* Returns whether the message changed any. */
static bool take_pauses(const employer *e, const Wire__Down *message) {
    supervisor *s = e->owner;
    if (message->body_case == WIRE__DOWN__BODY_WELCOME)
        return holds_take(s->holds, e->index, message->welcome->pauses, message->welcome->n_pauses);
    if (message->body_case != WIRE__DOWN__BODY_PULSE)
        return false;
    const Wire__Pulse *pulse = message->pulse;
    bool changed = holds_take(s->holds, e->index, pulse->pauses, pulse->n_pauses);
    for (size_t i = 0; i < s->employer_count; i++) {
        if (!uplink_standing(s->employers[i].link).in_session)
            changed |= holds_lift(s->holds, i, pulse->lifts, pulse->n_lifts);
    }
    return changed;
}

/* A retry counts from any controller, since the operator may be at the standby. */
static void take_pulse(employer *e, const Wire__Pulse *pulse) {
    supervisor *s = e->owner;
    if (pulse->verdicts)
        e->verdicts = *pulse->verdicts;
    for (size_t i = 0; i < pulse->n_retries; i++) {
        size_t at = find_card(s, pulse->retries[i]);
        if (at < s->card_count)
            card_retry(s->cards[at]);
    }
    if (pulse->n_retries > 0) /* Else a card that fails again within a tick is named for ever. */
        beat(e, clock_now());
}

static void on_message(void *context, const Wire__Down *message) {
    employer *e = context;
    directives_take(&e->wishes, &e->owner->devices, message);
    choose(e->owner);
    if (take_pauses(e, message))
        follow_pauses(e->owner);
    if (message->body_case == WIRE__DOWN__BODY_PULSE)
        take_pulse(e, message->pulse);
    if (message->body_case == WIRE__DOWN__BODY_WORK)
        take_work(e, message->work);
    for (size_t i = 0; message->body_case == WIRE__DOWN__BODY_ACK && i < message->ack->n_numbers;
         i++)
        outbox_acknowledge(e->owner->around.finds, e->index, message->ack->numbers[i]);
    settle(e->owner);
}

static void on_session_changed(void *context) {
    employer *e = context;
    supervisor *s = e->owner;
    memset(e->newest_lease, 0, sizeof e->newest_lease);
    if (e->index == s->active)
        drop_leases(s);
    outbox_rewind(s->around.finds, e->index);
    choose(s);
    e->beat_at = 0;
    beat(e, clock_now());
    settle(s);
}

static void add_card(supervisor *s, const device *dev) {
    const uint64_t memory_cap = s->rig->set->memory_cap;
    char memory[NUMBER_TEXT_SIZE];
    log_info("%s (%s): %s, driver %s", dev->id, dev->model,
             number_format_bytes(dev->memory_bytes, memory), dev->driver);
    for (size_t i = 0; i < algorithm_count(); i++) {
        error why;
        if (!fit_check(algorithm_at(i), dev, memory_cap, &why))
            log_info("%s (%s): %s; it is passed over for such work", dev->id, dev->model, why.text);
    }
    s->cards[s->card_count++] = card_open(&s->around, dev, clock_now());
}

/* Returns whether a device is still missing. */
static bool take_devices(void *context, const device_list *found) {
    supervisor *s = context;
    if (rescan_merge(&s->devices, found)) {
        while (s->card_count < s->devices.count)
            add_card(s, &s->devices.items[s->card_count]);
        follow_pauses(s);
        greeting_set_devices(s->hello, &s->devices, s->rig->set->memory_cap);
        for (size_t i = 0; i < s->employer_count; i++)
            uplink_greet_again(s->employers[i].link);
    }
    return s->devices.missing_count > 0;
}

/* Whether a worker or a hook has yet to end, or a controller to acknowledge a solution. */
static bool has_loose_ends(const supervisor *s) {
    for (size_t i = 0; i < s->card_count; i++) {
        if (card_is_busy(s->cards[i]))
            return true;
    }
    for (size_t i = 0; i < s->employer_count; i++) {
        if (outbox_waiting(s->around.finds, i) > 0)
            return true;
    }
    return false;
}

static void close_all(supervisor *s) {
    for (size_t i = 0; i < s->card_count; i++)
        card_close(&s->cards[i]);
    unsent_save(s->rig, s->hello->instance, s->around.finds);
    for (size_t i = 0; i < s->employer_count; i++)
        uplink_close(&s->employers[i].link);
    for (size_t i = 0; i < COUNT_OF(s->signals); i++)
        uv_close((uv_handle_t *)&s->signals[i], NULL);
    uv_close((uv_handle_t *)&s->tick, NULL);
}

static void log_drops(supervisor *s) {
    uint64_t dropped = outbox_dropped(s->around.finds);
    if (dropped <= 2 * s->drops_logged)
        return;
    log_warning("%" PRIu64 " finds have been dropped without an acknowledgement", dropped);
    s->drops_logged = dropped;
}

static void write_status(supervisor *s, instant now) {
    rig_status status = {.cards = s->cards, .card_count = s->card_count, .devices = &s->devices};
    for (const employer *e = s->employers; e < s->employers + s->employer_count; e++) {
        status.sessions += uplink_standing(e->link).in_session;
        status.shares.accepted += e->verdicts.accepted;
        status.shares.rejected += e->verdicts.rejected;
        status.shares.stale += e->verdicts.stale;
        status.shares.invalid += e->verdicts.invalid;
    }
    status_file_write(s->status, &status, now);
}

static void on_last_tick(uv_timer_t *tick) {
    close_all(tick->data);
}

static void on_tick(uv_timer_t *tick) {
    supervisor *s = tick->data;
    bool last = s->stop_by != NEVER && (clock_now() >= s->stop_by || !has_loose_ends(s));
    for (size_t i = 0; i < s->employer_count; i++) {
        uplink_advance(s->employers[i].link, clock_now());
        if (last)
            s->employers[i].beat_at = 0;
        beat(&s->employers[i], clock_now());
    }
    settle(s);
    send_wants(s, true);
    if (s->rescans)
        rescan_advance(s->rescans, clock_now());
    log_drops(s);
    notify_alive(&s->systemd, clock_now());
    if (s->status && status_file_is_due(s->status, clock_now()))
        write_status(s, clock_now());
    if (last) /* One more tick lets the final totals leave. */
        uv_timer_start(tick, on_last_tick, TICK_MS, 0);
}

static void on_signal(uv_signal_t *handle, int number) {
    supervisor *s = handle->data;
    if (s->stop_by != NEVER)
        return;
    log_info("stopping: %s", strsignal(number));
    notify_stopping(&s->systemd);
    s->stop_by = clock_now() + LONGEST_STOP;
    rescan_close(&s->rescans);
    for (size_t i = 0; i < s->card_count; i++)
        card_stop(s->cards[i], clock_now());
}

static void open_all(supervisor *s, const rig_description *rig) {
    s->around = (card_surroundings){.loop = &s->loop,
                                    .set = rig->set,
                                    .rules = &rig->rules,
                                    .finds = outbox_open(),
                                    .stirred = settle,
                                    .context = s};
    s->rig = rig;
    s->hello = greeting_make(rig->name);
    s->active = NO_CONTROLLER;
    s->stop_by = NEVER;
    s->holds = holds_open(rig, &s->devices);
    bool lacking = take_devices(s, &rig->devices);
    if (rig->bus)
        s->rescans = rescan_open(&s->loop, rig->set, rig->bus, lacking, take_devices, s);
    unsent_load(rig, s->around.finds);
    s->employer_count = rig->controller_count;
    for (size_t i = 0; i < s->employer_count; i++) {
        employer *e = &s->employers[i];
        const uplink_events events = {on_session_changed, on_message, e};
        *e = (employer){.owner = s, .index = i};
        e->link = uplink_open(&s->loop, &rig->controllers[i], rig->id, s->hello, &events);
    }
    for (size_t i = 0; i < COUNT_OF(s->signals); i++) {
        uv_signal_init(&s->loop, &s->signals[i]);
        s->signals[i].data = s;
        uv_signal_start(&s->signals[i], on_signal, stop_signals[i]);
    }
    if (rig->status_file)
        s->status = status_file_open(&s->loop, rig->status_file, clock_now());
    s->systemd = rig->systemd;
    uv_timer_init(&s->loop, &s->tick);
    s->tick.data = s;
    uv_timer_start(&s->tick, on_tick, 0, TICK_MS);
}

bool supervisor_run(const rig_description *rig, error *err) {
    supervisor *s = must_alloc(1, sizeof *s);
    int status = uv_loop_init(&s->loop);
    if (status == 0) {
        open_all(s, rig);
        notify_ready(&s->systemd);
        uv_run(&s->loop, UV_RUN_DEFAULT);
        uv_loop_close(&s->loop);
        if (s->status)
            status_file_close(&s->status);
        holds_close(&s->holds);
        outbox_close(&s->around.finds);
        greeting_free(&s->hello);
    }
    free(s);
    return status == 0 || FAIL(err, "cannot make an event loop: %s", uv_strerror(status));
}
