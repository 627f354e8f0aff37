#include "controller/stratum/stratum.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "common/text.h"
#include "controller/model/target.h"

enum {
    SUBSCRIBE_REQUEST = 1,
    AUTHORIZE_REQUEST,
    EXTRANONCE_REQUEST,
    SUGGEST_REQUEST,
    CONFIGURE_REQUEST
};
enum { METHOD_NOT_FOUND = 20, JOB_NOT_FOUND = 21, LOW_DIFFICULTY = 23 };

/* A pool that hangs up on `mining.extranonce.subscribe` has done so by then. */
#define QUERY_SURVIVED_AFTER (5 * SECOND)
#define NOTICE_INTERVAL (10 * SECOND)
#define NOTICE_BURST 5
#define MAX_REDIRECT_WAIT 60

static void send_call(actions *out, uint32_t id, const char *method, json_t *params) {
    rpc_send(out,
             json_pack("{sI ss so}", "id", (json_int_t)id, "method", method, "params", params));
}

stratum_difficulty stratum_bitcoin_difficulty(const stratum *session, double difficulty) {
    (void)session;
    u256 target = target_divide(&(u256){{[4] = 0xff, 0xff}}, difficulty);
    return (stratum_difficulty){target, target};
}

bool stratum_read_bits(const json_t *value, uint32_t *bits) {
    const char *text = json_is_string(value) ? json_string_value(value) : "";
    size_t digits = strspn(text, "0123456789abcdefABCDEF");
    *bits = (uint32_t)strtoul(text, NULL, 16);
    return digits > 0 && digits <= 2 * sizeof *bits && !text[digits];
}

/* Two bits are the least that any ASIC needs. */
static void ask_to_roll_version(uint32_t mask, actions *out) {
    send_call(out, CONFIGURE_REQUEST, "mining.configure",
              json_pack("[[s] {so si}]", VERSION_ROLLING, VERSION_ROLLING ".mask",
                        json_sprintf("%08x", mask), VERSION_ROLLING ".min-bit-count", 2));
}

void stratum_open(stratum *s, const stratum_variant *variant, const pool_config *pool,
                  actions *out) {
    s->variant = variant;
    text_copy(s->user, sizeof s->user, pool->user);
    text_copy(s->password, sizeof s->password, pool->password);
    text_copy(s->agent, sizeof s->agent, pool->user_agent);
    s->network = pool->network;
    s->epochs.algorithm = pool->algorithm;
    s->suggested_difficulty = pool->suggested_difficulty;
    s->quirks.refuses_extranonce_query |= s->quirks.extranonce_query_open;
    s->quirks.refuses_suggestions |= s->quirks.suggestion_open;
    s->asks_for_extranonces = pool->extranonce_subscribe && !s->quirks.refuses_extranonce_query;
    s->ignores_difficulty = pool->ignore_difficulty;
    s->keepalive_at = NEVER;
    s->announced_difficulty = 1;
    s->difficulty = variant->read_difficulty(s, 1);
    s->pace.per_second = variant->requests_per_second;
    if (variant->version_mask)
        ask_to_roll_version(variant->version_mask, out);
    send_call(out, SUBSCRIBE_REQUEST, "mining.subscribe",
              json_pack("[ss*]", s->agent, variant->version));
}

static bool read_extranonces(stratum *s, const json_t *list, size_t index, error *err) {
    extranonces read = {0};
    if (!s->variant->read_extranonces(list, index, &read, err))
        return false;
    s->extra = read;
    return true;
}

/* Besides what the pool calls clean: a share names its job by the id alone, a pool judges it by the
 * newest extranonce1, and work on another parent block is worth nothing. */
static bool ends_earlier_jobs(const stratum *s, const stratum_job *next, const job_offer *offer) {
    const header *hdr = &offer->header;
    for (size_t i = 0; i < MIN(s->job_count, MAX_LIVE_JOBS); i++) {
        if (strcmp(next->id, s->live[i].id) == 0 &&
            memcmp(hdr->bytes, s->live[i].header.bytes, hdr->size) != 0)
            return true;
    }
    return memcmp(&next->extra, &s->live_extra, sizeof next->extra) != 0 ||
           (s->live_mask & ~offer->version_mask) != 0 || hdr->height != s->live[0].header.height ||
           (offer->block_id != s->live_block && !s->variant->hides_blocks);
}

static void remember_job(stratum *s, const stratum_job *next, const job_offer *offer) {
    if (offer->clean)
        s->job_count = 0;
    size_t slot = s->job_count++ % MAX_LIVE_JOBS;
    text_copy(s->live[slot].id, sizeof s->live[slot].id, next->id);
    s->live[slot].header = offer->header;
    s->live_extra = next->extra;
    s->live_block = offer->block_id;
    s->live_mask = offer->version_mask;
    if (s->variant->job_has_target)
        s->difficulty = (stratum_difficulty){offer->target, offer->target};
}

bool stratum_read_id(const json_t *params, char id[STRATUM_ID_SIZE], error *err) {
    const char *text = json_string_value(json_array_get(params, 0));
    return (text && text_copy(id, STRATUM_ID_SIZE, text)) ||
           FAIL(err, "id is missing, or not a string of at most %d bytes", STRATUM_ID_SIZE - 1);
}

/* A job that is offered again ends no others. */
static void offer_job(stratum *s, const json_t *params, bool is_repeat, actions *out) {
    stratum_job *next = must_alloc(1, sizeof *next + MAX_POOL_LINE / 2 + 2 * MAX_EXTRANONCE);
    next->extra = s->extra;
    job_offer offer = {.target = s->job_target,
                       .version_mask = s->version_mask,
                       .shares_per_second = pacer_steady_rate(&s->pace),
                       .detail = next};
    error err;
    if (stratum_read_id(params, next->id, &err) &&
        s->variant->read_job(s, params, next, &offer, &err)) {
        offer.clean = (offer.clean && !is_repeat) || ends_earlier_jobs(s, next, &offer);
        actions_add_job(out, &offer, sizeof *next + next->coinbase_size + 32 * next->branch_count);
        if (offer.clean)
            pacer_drop_waiting(&s->pace, out);
        remember_job(s, next, &offer);
    } else if (s->epochs.algorithm->dataset) {
        rpc_refuse_job(out, &err);
    } else {
        rpc_skip_job(out, &err);
    }
    free(next);
}

static u256 next_target(const stratum *s) {
    return s->quirks.refuses_doubtful ? s->difficulty.certain : s->difficulty.target;
}

static void take_job(stratum *s, const json_t *params, actions *out) {
    size_t size = json_dumpb(params, s->job_line, sizeof s->job_line - 1, JSON_COMPACT);
    s->job_line[size < sizeof s->job_line ? size : 0] = '\0';
    s->job_target = next_target(s);
    if (s->authorized)
        offer_job(s, params, false, out);
}

static void offer_kept_job(stratum *s, actions *out) {
    json_t *params = json_loads(s->job_line, 0, NULL);
    if (params)
        offer_job(s, params, true, out);
    json_decref(params);
}

/* A pool that judges by its newest difficulty also pays by it. Until its next job, shares of the
 * harder one would be paid as easy ones. */
static void follow_fall(stratum *s, actions *out) {
    if (!s->quirks.refuses_doubtful || s->job_count == 0 ||
        u256_compare(&s->difficulty.certain, &s->job_target) <= 0 ||
        memcmp(&s->extra, &s->live_extra, sizeof s->extra) != 0)
        return;
    s->job_target = next_target(s);
    offer_kept_job(s, out);
}

static void take_difficulty(stratum *s, const json_t *params, actions *out) {
    const json_t *value = json_array_get(params, 0);
    char *rest = "";
    double difficulty =
        json_is_string(value) ? strtod(json_string_value(value), &rest) : json_number_value(value);
    if (*rest || difficulty <= 0 || !isfinite(difficulty)) {
        actions_add(out, ACTION_MALFORMED, "its difficulty is not a number above zero");
        return;
    }
    s->announced_difficulty = difficulty;
    if (s->variant->job_has_target)
        return;
    s->difficulty = s->variant->read_difficulty(s, difficulty);
    follow_fall(s, out);
}

/* The jobs have their own, but a pool may judge by this one before its next job. */
static void take_target(stratum *s, const json_t *params) {
    u256 target;
    if (dataset_read_target(json_array_get(params, 0), 16, &target, &(error){0}))
        s->difficulty.certain = target;
}

/* Unlike a difficulty, it holds at once. */
static void take_version_mask(stratum *s, const json_t *value, actions *out) {
    uint32_t mask = 0;
    if (!stratum_read_bits(value, &mask)) {
        actions_add(out, ACTION_MALFORMED, "its version mask is not 1 to 8 hex digits");
        return;
    }
    s->version_mask = mask & s->variant->version_mask;
    if (s->authorized && s->version_mask != s->live_mask)
        offer_kept_job(s, out);
}

/* An empty host and a port of 0 stand for the present ones. */
static void take_redirect(const json_t *params, actions *out) {
    const json_t *host = json_array_get(params, 0);
    const json_t *port = json_array_get(params, 1);
    uint64_t port_number = 0;
    uint64_t seconds = 0;
    if ((host && !json_is_null(host) && !json_is_string(host)) ||
        (port && !json_is_null(port) && (!rpc_u64(port, &port_number) || port_number > 65535))) {
        actions_add(out, ACTION_MALFORMED, "its client.reconnect names no host and port");
        return;
    }
    if (!rpc_u64(json_array_get(params, 2), &seconds))
        seconds = 0;
    action *added = actions_add(out, ACTION_REDIRECT, "%s",
                                json_is_string(host) ? json_string_value(host) : "");
    added->port = (uint16_t)port_number;
    added->wait = (duration)MIN(seconds, MAX_REDIRECT_WAIT) * SECOND;
}

static void take_notice(stratum *s, const json_t *params, instant now, actions *out) {
    const char *text = json_string_value(json_array_get(params, 0));
    s->notice_at = MAX(s->notice_at, now - (NOTICE_BURST - 1) * NOTICE_INTERVAL);
    if (!text || s->notice_at > now)
        return;
    s->notice_at += NOTICE_INTERVAL;
    actions_add(out, ACTION_NOTICE, "%s", text);
}

/* Answers a call that has an id. A NULL result stands for an unknown method. */
static void answer(const stratum *s, const json_t *message, json_t *result, actions *out) {
    if (!s->variant->takes_replies || !rpc_has(message, "id")) {
        json_decref(result);
        return;
    }
    json_t *failure = result ? NULL : json_pack("[isn]", METHOD_NOT_FOUND, "Unknown method");
    rpc_send(out, json_pack("{sO so? so?}", "id", json_object_get(message, "id"), "result", result,
                            "error", failure));
}

static void take_call(stratum *s, const char *method, const json_t *message, instant now,
                      actions *out) {
    const json_t *params = json_object_get(message, "params");
    error err;
    if (strcmp(method, "mining.notify") == 0) {
        take_job(s, params, out);
    } else if (strcmp(method, "mining.set_difficulty") == 0) {
        take_difficulty(s, params, out);
    } else if (strcmp(method, "mining.set_target") == 0 && s->variant->job_has_target) {
        take_target(s, params);
    } else if (strcmp(method, "mining.set_extranonce") == 0) {
        /* Going on with the old one would only earn rejections. */
        if (!read_extranonces(s, params, 0, &err))
            actions_add(out, ACTION_FAIL, "its new %s", err.text);
    } else if (strcmp(method, "mining.set_version_mask") == 0) {
        take_version_mask(s, json_array_get(params, 0), out);
    } else if (strcmp(method, "client.reconnect") == 0) {
        take_redirect(params, out);
    } else if (strcmp(method, "client.show_message") == 0) {
        take_notice(s, params, now, out);
        answer(s, message, json_true(), out);
    } else if (strcmp(method, "client.get_version") == 0) {
        answer(s, message, json_string(s->agent), out);
    } else {
        answer(s, message, strcmp(method, "mining.ping") == 0 ? json_string("pong") : NULL, out);
    }
}

static void take_subscription(stratum *s, const json_t *reply, actions *out) {
    rpc_error failure;
    error err;
    if (rpc_failed(reply, &failure))
        actions_add(out, ACTION_FAIL,
                    "it refused the subscription (%s); check user_agent, coin and protocol",
                    failure.text);
    else if (!read_extranonces(s, json_object_get(reply, "result"), 1, &err))
        actions_add(out, ACTION_FAIL, "its subscription's %s; check the protocol", err.text);
    else
        send_call(out, AUTHORIZE_REQUEST, "mining.authorize",
                  json_pack("[ss]", s->user, s->password));
    s->subscribed = true;
}

static void ask_for_extranonces(actions *out) {
    send_call(out, EXTRANONCE_REQUEST, "mining.extranonce.subscribe", json_array());
}

static void suggest_difficulty(const stratum *s, actions *out) {
    send_call(out, SUGGEST_REQUEST, "mining.suggest_difficulty",
              json_pack("[f]", s->suggested_difficulty));
}

void stratum_ask_difficulty(void *state, double difficulty, instant now, actions *out) {
    stratum *s = state;
    const u256 unit = s->variant->read_difficulty(s, 1).target;
    double wanted = difficulty / target_difficulty(&unit);
    if (!s->variant->takes_suggestions || s->quirks.refuses_suggestions ||
        wanted <= 2 * s->suggested_difficulty)
        return;
    s->suggested_difficulty = wanted;
    s->suggested_at = now;
    s->quirks.suggestion_open = true;
    suggest_difficulty(s, out);
}

static void take_authorization(stratum *s, const json_t *reply, instant now, actions *out) {
    rpc_error failure;
    if (rpc_refused(reply, &failure)) {
        rpc_refuse_login(out, failure.text);
        return;
    }
    if (rpc_accepted(reply, &failure)) /* or else only a job shows that it was */
        actions_add(out, ACTION_LOGGED_IN, "%s", "");
    s->authorized = true;
    s->authorized_at = now;
    pacer_start(&s->pace, now);
    if (s->variant->keepalive > 0)
        s->keepalive_at = now; /* to learn at once whether it answers them */
    else if (s->suggested_difficulty > 0)
        suggest_difficulty(s, out);
    if (s->variant->keepalive == 0 && s->asks_for_extranonces) {
        s->quirks.extranonce_query_open = true;
        ask_for_extranonces(out);
    }
    offer_kept_job(s, out);
}

static bool is_doubtful(const stratum *s, double reached) {
    return reached < target_difficulty(&s->difficulty.certain);
}

/* A share that met the announced difficulty needs the pool's word for it, or any refusal could pass
 * for one. */
static bool missed_difficulty(const stratum *s, double reached, const rpc_error *failure) {
    bool says_so = failure->code == LOW_DIFFICULTY || strcasestr(failure->text, "difficulty") ||
                   strcasestr(failure->text, "target");
    return is_doubtful(s, reached) &&
           (says_so || reached < target_difficulty(&s->difficulty.target));
}

/* Only one code means the same at every pool, so otherwise the words decide. */
static void take_verdict(stratum *s, uint32_t request, const json_t *reply, actions *out) {
    rpc_error failure;
    pacer_answered(&s->pace);
    if (rpc_accepted(reply, &failure)) {
        actions_add_verdict(out, request, OUTCOME_ACCEPTED, "");
        return;
    }
    outcome verdict = failure.code == JOB_NOT_FOUND ? OUTCOME_STALE : rpc_refusal(failure.text);
    size_t slot = request % COUNT_OF(s->sent);
    bool explained = verdict == OUTCOME_REJECTED && s->sent[slot].request == request &&
                     missed_difficulty(s, s->sent[slot].difficulty, &failure);
    actions_add_verdict(out, request, verdict, failure.text)->blameless = explained;
    s->quirks.refuses_doubtful |= explained;
    if (strcasestr(failure.text, "unauthorized") || strcasestr(failure.text, "not subscribed"))
        actions_add(out, ACTION_FAIL, "it has forgotten the login (%s)", failure.text);
}

static void take_reply(stratum *s, const json_t *reply, instant now, actions *out) {
    uint32_t id = rpc_request_of(reply);
    const json_t *result = json_object_get(reply, "result");
    s->answers_extranonce_query |= id == EXTRANONCE_REQUEST;
    if (id == SUBSCRIBE_REQUEST && !s->subscribed)
        take_subscription(s, reply, out);
    else if (id == AUTHORIZE_REQUEST && s->subscribed && !s->authorized)
        take_authorization(s, reply, now, out);
    else if (id == EXTRANONCE_REQUEST)
        s->quirks.extranonce_query_open = false;
    else if (id >= FIRST_SUBMIT_REQUEST)
        take_verdict(s, id, reply, out);
    else if (id == CONFIGURE_REQUEST && json_is_true(json_object_get(result, VERSION_ROLLING)))
        take_version_mask(s, json_object_get(result, VERSION_ROLLING ".mask"), out);
    else if (id != SUGGEST_REQUEST && id != CONFIGURE_REQUEST)
        actions_add(out, ACTION_MALFORMED, "it is neither a call nor an answer to a request");
}

void stratum_receive(void *state, const char *line, size_t size, instant now, actions *out) {
    json_t *message = rpc_parse(line, size, out);
    if (!message)
        return;
    const char *method = json_string_value(json_object_get(message, "method"));
    if (method)
        take_call(state, method, message, now, out);
    else
        take_reply(state, message, now, out);
    json_decref(message);
}

static void send_share(void *context, const paced_share *share, actions *out) {
    const stratum *s = context;
    json_t *params = json_pack("[ss]", s->user, share->job);
    for (size_t i = 0; i < share->value_count; i++)
        json_array_append_new(params, json_string(share->values[i]));
    send_call(out, share->request, "mining.submit", params);
}

void stratum_tick(void *state, instant now, actions *out) {
    stratum *s = state;
    if (!s->authorized)
        return;
    if (now - s->authorized_at >= QUERY_SURVIVED_AFTER)
        s->quirks.extranonce_query_open = false;
    if (now - s->suggested_at >= QUERY_SURVIVED_AFTER)
        s->quirks.suggestion_open = false;
    pacer_advance(&s->pace, now);
    pacer_release(&s->pace, send_share, s, out);
    if (now >= s->keepalive_at) {
        s->keepalive_at = now + s->variant->keepalive;
        if (pacer_take_turn(&s->pace))
            ask_for_extranonces(out);
    }
}

/* `mining.ping` will not do: some pools hang up on a method that they do not know. */
bool stratum_probe(void *state, actions *out) {
    stratum *s = state;
    if (!s->answers_extranonce_query || !pacer_take_turn(&s->pace))
        return false;
    ask_for_extranonces(out);
    return true;
}

void stratum_submit(void *state, const submission *share, uint32_t request, actions *out) {
    stratum *s = state;
    double reached = target_difficulty(&share->result->score);
    if (s->quirks.refuses_doubtful && is_doubtful(s, reached)) {
        actions_withhold(out, request, OUTCOME_LOCAL, "not sent: the pool now wants more");
        return;
    }
    s->sent[request % COUNT_OF(s->sent)].request = request;
    s->sent[request % COUNT_OF(s->sent)].difficulty = reached;

    const stratum_job *source = share->job->offer.detail;
    paced_share next = {.request = request};
    text_copy(next.job, sizeof next.job, source->id);
    s->variant->write_share(share, &next);
    pacer_add(&s->pace, &next, out);
    pacer_release(&s->pace, send_share, s, out);
}
