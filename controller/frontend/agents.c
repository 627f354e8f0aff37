#include "controller/frontend/agents.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/log.h"
#include "common/memory.h"
#include "controller/farm/gpus.h"
#include "controller/frontend/work_message.h"
#include "proto/check.h"

enum { RETRY_SOON_MS = 1000, RETRY_LATER_MS = 10000 };

/* Heartbeats are most of a large farm's traffic, so beyond this many rigs they come every 2 s. */
enum { MOST_RIGS_AT_ONE_SECOND = 2000 };

struct fleet {
    fleet_parts parts;
    identity identity;
    char name[WIRE_NAME_SIZE];
    roster roster;
    const config *config; /* as last reloaded */
    pause_set pauses;
    ramp ramp;
    listener *listener;
    work_message *work;
    bool winding_down;
};

static void end_session(rig *r, const char *cause) {
    log_info("rig %s left: %s", r->record.name, cause);
    rig_end_session(r);
}

/* A rig that has missed a message may hold dead leases, so its session ends. It learns that from
 * its next message, and starts afresh. */
static void tell(fleet *f, rig *r, const Wire__Down *message) {
    send_result result = listener_send(f->listener, &r->peer.route, message);
    if (result == SEND_PEER_FULL)
        faults_report(f->parts.faults, FAULT_RIG_BACKLOG, clock_now(),
                      "rig %s has stopped reading what it is sent", r->record.name);
    if (result != SEND_DONE)
        end_session(r, result == SEND_PEER_GONE ? "its connection closed" : "it stopped reading");
}

static void refuse(fleet *f, const peer *to, Wire__Refuse__Reason reason, const char *text,
                   uint32_t retry_after_ms) {
    Wire__Refuse body = WIRE__REFUSE__INIT;
    body.reason = reason;
    body.text = (char *)text;
    body.retry_after_ms = retry_after_ms;
    Wire__Down down = WIRE__DOWN__INIT;
    down.body_case = WIRE__DOWN__BODY_REFUSE;
    down.refuse = &body;
    listener_send(f->listener, &to->route, &down);
}

static bool has_work_for(const fleet *f, const rig *r) {
    for (size_t i = 0; i < r->gpu_count; i++) {
        const gpu *g = r->gpus[i];
        if (g->present && route_choose(f->parts.dispatcher->pools, &g->seat.able, NULL))
            return true;
    }
    return false;
}

static uint32_t start_interval_ms(const fleet *f) {
    return (uint32_t)(f->ramp.rig_interval / MILLISECOND);
}

static void send_pulse(fleet *f, rig *r) {
    pause_notice notice;
    card_notice cards;
    pauses_describe(r, &notice);
    cards_describe(r, &cards);
    Wire__Pulse body = WIRE__PULSE__INIT;
    body.pauses = notice.pause_list;
    body.n_pauses = notice.pause_count;
    body.lifts = notice.lifts;
    body.n_lifts = notice.lift_count;
    body.settings = cards.setting_list;
    body.n_settings = cards.setting_count;
    body.retries = cards.retries;
    body.n_retries = cards.retry_count;
    body.verdicts = &cards.verdicts;
    body.start_interval_ms = start_interval_ms(f);
    body.has_work = has_work_for(f, r);
    Wire__Down down = WIRE__DOWN__INIT;
    down.body_case = WIRE__DOWN__BODY_PULSE;
    down.pulse = &body;
    tell(f, r, &down);
}

static void send_welcome(fleet *f, rig *r, uint32_t agents_version) {
    seal credential =
        identity_credential(&f->identity, r->record.key, r->record.agent_name, r->record.owner);
    pause_notice notice;
    card_notice cards;
    pauses_describe(r, &notice);
    cards_describe(r, &cards);
    Wire__Welcome body = WIRE__WELCOME__INIT;
    body.settings = cards.setting_list;
    body.n_settings = cards.setting_count;
    body.start_interval_ms = start_interval_ms(f);
    body.pauses = notice.pause_list;
    body.n_pauses = notice.pause_count;
    body.protocol_version = MIN(agents_version, WIRE_VERSION);
    body.controller = f->name;
    body.partition = f->parts.config->partition.number;
    body.partition_count = f->parts.config->partition.count;
    body.start_number = ledger_start_number(f->parts.ledger);
    body.credential = (ProtobufCBinaryData){credential.size, credential.bytes};
    body.heartbeat_ms = (uint32_t)(r->heartbeat / MILLISECOND);
    body.has_work = has_work_for(f, r);
    Wire__Down down = WIRE__DOWN__INIT;
    down.body_case = WIRE__DOWN__BODY_WELCOME;
    down.welcome = &body;
    tell(f, r, &down);
}

void fleet_acknowledge(fleet *f, rig *r, uint64_t instance, uint64_t number) {
    if (!r->connected || r->instance != instance)
        return;
    Wire__Ack body = WIRE__ACK__INIT;
    body.n_numbers = 1;
    body.numbers = &number;
    Wire__Down down = WIRE__DOWN__INIT;
    down.body_case = WIRE__DOWN__BODY_ACK;
    down.ack = &body;
    tell(f, r, &down);
}

/* A restarted agent and a rig cloned from its disk look alike, but only the clone's original is
 * still connected. Sending to it is the one way to find out. */
static bool key_is_free(fleet *f, const peer *from, const Wire__Hello *hello, admission *out) {
    rig *r = roster_find(&f->roster, from->key);
    if (!r || !r->connected || r->instance == hello->instance ||
        peer_route_equal(&r->peer.route, &from->route))
        return true;
    send_pulse(f, r);
    out->reason = WIRE__REFUSE__REASON__KEY_IN_USE;
    return !r->connected ||
           FAIL(&out->why,
                "rig %s at %s is connected with the same key; if this rig is a clone of it, delete "
                "the clone's state directory",
                r->record.name, r->peer.address);
}

static bool has_descriptor(const peer *from, admission *out) {
    out->reason = WIRE__REFUSE__REASON__FULL;
    return !from->is_surplus ||
           FAIL(&out->why, "the controller is short of file descriptors; raise its limit "
                           "(LimitNOFILE= in systemd)");
}

/* Each greeting may cost a line of the log and a write to the ledger. */
static bool has_turn_to_greet(fleet *f, const peer *from, instant now, admission *out) {
    enum { BURST = 32 };
    rig *r = roster_find(&f->roster, from->key);
    if (!r)
        return true;
    r->greets_at = MAX(r->greets_at, now - (BURST - 1) * SECOND);
    out->reason = WIRE__REFUSE__REASON__OTHER;
    if (r->greets_at > now)
        return FAIL(&out->why, "it says Hello too often; check that its agent is not restarting");
    r->greets_at += SECOND;
    return true;
}

static uint32_t wait_after(Wire__Refuse__Reason reason) {
    if (reason == WIRE__REFUSE__REASON__BAD_CREDENTIAL) /* it has a token to try */
        return 0;
    return reason == WIRE__REFUSE__REASON__KEY_IN_USE ? RETRY_SOON_MS : RETRY_LATER_MS;
}

/* ZeroMQ hangs up on an oversized frame without saying so, or why. All that shows is that the same
 * start of an agent is back on another connection. */
static void note_broken_link(fleet *f, const rig *r, const peer *from, const Wire__Hello *hello,
                             instant now) {
    if (r->heard_at != 0 && r->instance == hello->instance &&
        !peer_route_equal(&r->peer.route, &from->route))
        faults_report(f->parts.faults, FAULT_RIG_RECONNECTED, now,
                      "rig %s had to connect again: the network failed, either end stalled, or it "
                      "sent a message of over 512 KiB",
                      r->record.name);
}

void fleet_match_rig(fleet *f, rig *r, bool pause_at_once) {
    rig_match(r, &f->config->devices, f->parts.dispatcher->pools);
    pauses_match(&f->pauses, r, pause_at_once);
}

/* The first rig of a new ledger has joined this farm before, and may have mined these jobs. */
static void check_for_lost_ledger(fleet *f, const rig *newcomer, const Wire__Hello *hello) {
    if (newcomer->record.id == 1 && hello->credential.len > 0)
        history_raise_doubt(f->parts.dispatcher->history,
                            "the ledger was lost, or is newer than the farm");
}

static void take_hello(fleet *f, const peer *from, const Wire__Hello *hello, instant now) {
    admission check;
    if (!has_descriptor(from, &check) ||
        !roster_admits(&f->roster, &f->identity, from, hello, now, &check) ||
        !key_is_free(f, from, hello, &check) || !has_turn_to_greet(f, from, now, &check)) {
        faults_report(f->parts.faults, FAULT_RIG_REFUSED, now, "refused rig %s at %s: %s",
                      hello->name, from->address, check.why.text);
        refuse(f, from, check.reason, check.why.text, wait_after(check.reason));
        return;
    }
    bool changed = false;
    rig *r = roster_enrol(&f->roster, from->key, hello->name, check.terms.owner, &changed);
    bool is_new = r->record.id == 0;
    if (changed)
        ledger_put_rig(f->parts.ledger, &r->record);
    if (is_new)
        check_for_lost_ledger(f, r, hello);
    note_broken_link(f, r, from, hello, now);
    bool repeated = r->connected && peer_route_equal(&r->peer.route, &from->route);
    log_write(repeated ? LOG_DEBUG : LOG_INFO, "rig %s joined from %s with %zu device%s",
              r->record.name, from->address, hello->n_devices, hello->n_devices == 1 ? "" : "s");
    rig_end_session(r);
    rig_begin_session(r, from, hello, now);
    r->heartbeat = f->roster.count > MOST_RIGS_AT_ONE_SECOND ? 2 * SECOND : SECOND;
    fleet_match_rig(f, r, true);
    send_welcome(f, r, hello->protocol_version);
}

/* Returns whether the GPU was held back. */
static bool serve(fleet *f, rig *r, gpu *g, instant now) {
    orders given;
    bool starts = ramp_admit(&f->ramp, r, g, now);
    dispatch(f->parts.dispatcher, &g->seat, now, &given);
    if (starts && given.lease)
        ramp_take_turn(&f->ramp, r, now);
    if (given.fee_suspicion)
        log_warning("rig %s: %s seems to dodge its fee: %s", r->record.name, g->id,
                    given.fee_suspicion);
    work_message_add(f->work, r, g, &given);
    return given.held_back;
}

static void send_work(fleet *f, rig *r) {
    const Wire__Down *message = work_message_get(f->work);
    if (message)
        tell(f, r, message);
    work_message_reset(f->work);
}

static void take_want(fleet *f, rig *r, const Wire__Want *want, instant now) {
    for (size_t i = 0; i < want->n_needs; i++) {
        gpu *g = rig_find_gpu(r, want->needs[i]->device);
        if (!g || !g->present) {
            faults_report(f->parts.faults, FAULT_RIG_MALFORMED, now,
                          "rig %s wants work for %s, which its Hello did not list", r->record.name,
                          want->needs[i]->device);
            continue;
        }
        seat_want(&g->seat, want->needs[i]->newest_lease, now);
        if (serve(f, r, g, now))
            faults_report(f->parts.faults, FAULT_RIG_GREEDY, now,
                          "rig %s: %s asks for leases faster than its proved rate explains",
                          r->record.name, g->id);
    }
    send_work(f, r);
}

static rig *session_of(const fleet *f, const peer *from) {
    rig *r = roster_find(&f->roster, from->key);
    return r && r->connected && peer_route_equal(&r->peer.route, &from->route) ? r : NULL;
}

static void on_received(void *context, const peer *from, const Wire__Up *message) {
    fleet *f = context;
    instant now = clock_now();
    if (f->winding_down)
        return;
    if (message->body_case == WIRE__UP__BODY_HELLO) {
        take_hello(f, from, message->hello, now);
        return;
    }
    rig *r = session_of(f, from);
    if (!r) {
        refuse(f, from, WIRE__REFUSE__REASON__NO_SESSION, "this rig has no session", 0);
        return;
    }
    r->heard_at = now;
    if (message->body_case == WIRE__UP__BODY_WANT) {
        take_want(f, r, message->want, now);
    } else if (message->body_case == WIRE__UP__BODY_FIND) {
        f->parts.found(f->parts.context, r, message->find, now);
    } else if (message->body_case == WIRE__UP__BODY_HEARTBEAT) {
        if (rig_take_heartbeat(r, message->heartbeat, now))
            rig_match(r, &f->config->devices, f->parts.dispatcher->pools);
        send_pulse(f, r);
    }
}

static void on_malformed(void *context, const peer *from, const char *why) {
    fleet *f = context;
    const rig *r = roster_find(&f->roster, from->key);
    faults_report(f->parts.faults, FAULT_RIG_MALFORMED, clock_now(),
                  "%s%s at %s sent a malformed message: %s", r ? "rig " : "a stranger",
                  r ? r->record.name : "", from->address, why);
    refuse(f, from, WIRE__REFUSE__REASON__MALFORMED, why, 0);
}

static void on_cut_off(void *context, const char *address, const char *why) {
    const fleet *f = context;
    faults_report(f->parts.faults, FAULT_RIG_CUT_OFF, clock_now(),
                  "closed a connection from %s, which %s", address, why);
}

/* A ROUTER tells of a closed connection only when it is asked to send on it. */
static void check_silence(fleet *f, rig *r, instant now) {
    if (now - r->heard_at > SESSION_TIMEOUT)
        end_session(r, "it has been silent for 15 s");
    else if (now - r->heard_at > r->heartbeat + SECOND)
        send_pulse(f, r);
}

/* GCC drops calls to a function that only prefetches. */
#define PREFETCHER static inline __attribute__((always_inline)) void

PREFETCHER prefetch(const void *start, size_t size) {
    enum { CACHE_LINE = 64 };
    for (size_t at = 0; start && at < size + CACHE_LINE - 1; at += CACHE_LINE)
        __builtin_prefetch((const char *)start + MIN(at, size - 1));
}

/* Fetches the lease that has `age` newer ones, which must have been fetched. */
PREFETCHER prefetch_lease(const gpu *g, size_t age) {
    const grant *held = g ? g->seat.grants.newest : NULL;
    for (; held && age > 0; age--)
        held = held->older;
    prefetch(held, sizeof *held);
}

/* A large farm is far larger than the processor's cache, and a sweep would spend most of its time
 * waiting for memory. Each step here follows the pointers that the one before it fetched. It goes
 * card by card, since a processor drops prefetches beyond some twenty at a time. */
PREFETCHER look_ahead(const roster *all, size_t at, size_t card) {
    if (at + 5 >= all->count)
        return;
    rig *const *next = all->rigs + at;
    if (card == 0) {
        prefetch(&next[5]->connected, RIG_SWEPT_SIZE);
        prefetch(&next[5]->peer.route, sizeof(uint64_t));
    }
    prefetch(next[4]->gpus[card], GPU_SWEPT_SIZE);
    prefetch_lease(next[3]->gpus[card], 0);
    prefetch_lease(next[2]->gpus[card], 1);
    prefetch_lease(next[1]->gpus[card], 2);
}

size_t fleet_sweep(fleet *f, instant now) {
    size_t working = 0;
    size_t known = 0;
    for (size_t i = 0; i < f->roster.count && !f->winding_down; i++) {
        rig *r = f->roster.rigs[i];
        if (r->connected)
            check_silence(f, r, now);
        /* Also without a session, when this orders nothing and lets old leases go. */
        for (size_t k = 0; k < r->gpu_count; k++) {
            look_ahead(&f->roster, i, k);
            serve(f, r, r->gpus[k], now);
            working += r->gpus[k]->seat.job != NULL;
        }
        send_work(f, r);
        known += r->gpu_count;
    }
    ramp_configure(&f->ramp, f->config, known);
    return working;
}

static void serve_rig(fleet *f, rig *r, instant now) {
    r->awaits_turn = false;
    for (size_t i = 0; i < r->gpu_count; i++)
        serve(f, r, r->gpus[i], now);
    send_work(f, r);
}

/* The Pulse goes first, since an agent takes no lease for a GPU that it knows as paused. */
static void announce(fleet *f, rig *r, instant now) {
    if (!r->connected || f->winding_down)
        return;
    send_pulse(f, r);
    serve_rig(f, r, now);
}

void fleet_match_pauses(fleet *f, bool at_once) {
    for (size_t i = 0; i < f->roster.count; i++) {
        rig *r = f->roster.rigs[i];
        pauses_match(&f->pauses, r, at_once);
        if (at_once)
            announce(f, r, clock_now());
    }
}

void fleet_ramp(fleet *f, instant now) {
    for (size_t i = 0; i < f->roster.count && !f->winding_down; i++) {
        rig *r = f->roster.rigs[i];
        if (!ramp_has_turn(&f->ramp, r, now))
            continue;
        if (pauses_step(&f->ramp, r, now))
            announce(f, r, now);
        else if (r->awaits_turn)
            serve_rig(f, r, now);
    }
}

void fleet_change_cards(fleet *f, rig *r) {
    cards_save(r, f->parts.ledger);
    announce(f, r, clock_now());
}

void fleet_note_result(fleet *f, rig *r, gpu *g, bool wrong) {
    uint64_t limit = f->config->quarantine_after;
    if (!cards_note_result(r, g, wrong, limit, clock_unix_time()))
        return;
    log_warning("rig %s: %s is quarantined: %" PRIu64 " of its latest finds were wrong; check its "
                "clocks and riser, and then run 'rookeryctl gpu release'",
                r->record.name, g->id, limit);
    fleet_change_cards(f, r);
}

void fleet_configure(fleet *f, const config *cfg) {
    size_t known = 0;
    f->config = cfg;
    pauses_configure(&f->pauses, cfg);
    for (size_t i = 0; i < f->roster.count; i++) {
        fleet_match_rig(f, f->roster.rigs[i], false);
        known += f->roster.rigs[i]->gpu_count;
    }
    ramp_configure(&f->ramp, cfg, known);
}

static void choose_name(char name[WIRE_NAME_SIZE]) {
    error ignored;
    if (gethostname(name, WIRE_NAME_SIZE - 1) != 0 || !check_name("", name, &ignored))
        snprintf(name, WIRE_NAME_SIZE, "controller");
}

fleet *fleet_open(uv_loop_t *loop, const fleet_parts *parts, error *err) {
    fleet *f = must_alloc(1, sizeof *f);
    f->parts = *parts;
    f->work = work_message_new();
    choose_name(f->name);
    size_t count = 0;
    const ledger_rig *known = ledger_known_rigs(parts->ledger, &count);
    size_t revoked_count = 0;
    const void *revoked = ledger_revoked_keys(parts->ledger, &revoked_count);
    roster_open(&f->roster, known, count, revoked, revoked_count);
    cards_restore(&f->roster, parts->ledger);
    fleet_configure(f, parts->config);
    const ledger_pause *pauses = ledger_known_pauses(parts->ledger, &count);
    for (size_t i = 0; i < count; i++)
        pauses_put(&f->pauses, &pauses[i]);

    const config *cfg = parts->config;
    char *address = must_format("tcp://%s:%u", cfg->listen.host, cfg->listen.port);
    listener_events events = {
        .received = on_received, .malformed = on_malformed, .cut_off = on_cut_off, .context = f};
    if (identity_load(cfg->state_dir, &f->identity, err))
        f->listener = listener_open(loop, address, f->identity.secret_key, &events, err);
    free(address);
    if (!f->listener) {
        fleet_close(f);
        return NULL;
    }
    log_info("rigs can join at %s, with the token in %s/join-token", listener_address(f->listener),
             cfg->state_dir);
    return f;
}

void fleet_wind_down(fleet *f) {
    f->winding_down = true;
}

void fleet_close(fleet *f) {
    listener_close(&f->listener);
    roster_close(&f->roster);
    pauses_close(&f->pauses);
    free(f->work);
    sodium_memzero(&f->identity, sizeof f->identity);
    free(f);
}

void fleet_dismiss(fleet *f, rig *r, const char *cause) {
    if (!r->connected)
        return;
    refuse(f, &r->peer, WIRE__REFUSE__REASON__OTHER, cause, RETRY_LATER_MS);
    end_session(r, cause);
}

roster *fleet_roster(fleet *f) {
    return &f->roster;
}

pause_set *fleet_pauses(fleet *f) {
    return &f->pauses;
}

identity *fleet_identity(fleet *f) {
    return &f->identity;
}
