/* Grin's Stratum, as its node speaks it, and as MWC, grin-pool, BTC.com and NiceHash vary it. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/memory.h"
#include "controller/upstream/rpc.h"
#include "controller/upstream/target.h"

enum { LOGIN_REQUEST = 1, JOB_REQUEST, KEEPALIVE_REQUEST };
enum { PRE_POW_SIZE = 238, NONCE_SIZE = 8, TIP_OFFSET = 18, TIP_SIZE = 32 };
enum { NOT_LOGGED_IN = -32500, TOO_LATE = -32503, MWC_NOT_LOGGED_IN = -32504 };

/* No node has counted this many templates, and hardly any 32-bit hash is this small. */
#define MOST_COUNTED_JOB_ID (UINT64_C(1) << 22)
#define KEEPALIVE_INTERVAL (10 * SECOND)
#define ASK_AGAIN_AFTER (5 * SECOND)

typedef struct {
    uint64_t height, id;
    uint8_t pre_pow[PRE_POW_SIZE];
    nonce_prefix prefix;
} grin_job;

typedef struct {
    grin_job last; /* of height 0 before the first */
    bool hashed_ids;
    instant keepalive_at, ask_at;
} grin_state;

/* Ids are strings, because some servers declare them so. */
static void request(actions *out, unsigned id, const char *method, json_t *params) {
    rpc_send(out, json_pack("{so ss ss so}", "id", json_sprintf("%u", id), "jsonrpc", "2.0",
                            "method", method, "params", params));
}

static void grin_open(void *state, const pool_config *pool, instant now, actions *out) {
    grin_state *grin = state;
    grin->keepalive_at = now + KEEPALIVE_INTERVAL;
    grin->ask_at = NEVER;
    request(out, LOGIN_REQUEST, "login", rpc_login_params(pool));
}

static void grin_tick(void *state, instant now, actions *out) {
    grin_state *grin = state;
    if (now >= grin->ask_at) {
        grin->ask_at = NEVER;
        if (grin->last.height == 0)
            request(out, JOB_REQUEST, "getjobtemplate", json_null());
    }
    if (now >= grin->keepalive_at) {
        grin->keepalive_at = now + KEEPALIVE_INTERVAL;
        request(out, KEEPALIVE_REQUEST, "keepalive", json_null());
    }
}

/* NiceHash sends the nonce's leading bytes as the end of a longer pre_pow; others send `xn`. */
static bool read_job(const json_t *params, grin_job *out, uint64_t *difficulty, error *err) {
    uint8_t bytes[PRE_POW_SIZE + sizeof out->prefix.bytes];
    size_t size = 0;
    if (!rpc_member_u64(params, "height", &out->height, err) ||
        !rpc_member_u64(params, "job_id", &out->id, err) ||
        !rpc_member_u64(params, "difficulty", difficulty, err) ||
        !rpc_member_hex(params, "pre_pow", bytes, PRE_POW_SIZE, sizeof bytes, &size, err))
        return false;
    memcpy(out->pre_pow, bytes, PRE_POW_SIZE);
    out->prefix.size = size - PRE_POW_SIZE;
    memcpy(out->prefix.bytes, bytes + PRE_POW_SIZE, out->prefix.size);
    return out->prefix.size > 0 || nonce_prefix_read(&out->prefix, params, err);
}

/* A reorganisation changes the tip, which is the previous block's hash, and not the height. Only a
 * Grin node shows that in its ids too. An id that comes again takes the earlier job's shares. */
static bool ends_earlier_jobs(const grin_job *next, const grin_job *last) {
    bool repeated = next->id == last->id && memcmp(next->pre_pow, last->pre_pow, PRE_POW_SIZE) == 0;
    bool reused_id = !repeated && (next->id == 0 || next->id == last->id);
    bool other_tip = memcmp(next->pre_pow + TIP_OFFSET, last->pre_pow + TIP_OFFSET, TIP_SIZE) != 0;
    return next->height != last->height || other_tip || reused_id ||
           !nonce_prefix_equal(&next->prefix, &last->prefix);
}

/* BTC.com's pool allows one share per nonce and job. It is known by its ids, which are hashes,
 * where nodes count, and grin-pool adds the node's count to 1000 times the height. */
static bool has_hashed_id(const grin_job *next) {
    return next->id > MOST_COUNTED_JOB_ID && next->id / 1000 != next->height;
}

static void take_job(grin_state *grin, const json_t *params, instant now, actions *out) {
    grin_job next = {0};
    uint64_t difficulty = 0;
    error err;
    if (!read_job(params, &next, &difficulty, &err)) {
        actions_add(out, ACTION_MALFORMED, "its job's %s", err.text);
        return;
    }
    if (next.height == 0) { /* a node's placeholder */
        actions_add(out, ACTION_WAITING, "the node has not built a block template yet");
        grin->ask_at = now + ASK_AGAIN_AFTER;
        return;
    }
    grin->hashed_ids |= has_hashed_id(&next);
    job_offer offer = {
        .header = {.size = PRE_POW_SIZE + NONCE_SIZE,
                   .counter = {{.offset = PRE_POW_SIZE, .width = NONCE_SIZE, .big_endian = true}}},
        .target = target_of_grin_difficulty(difficulty),
        .clean = ends_earlier_jobs(&next, &grin->last) ||
                 json_is_true(json_object_get(params, "cleanjob")),
        .one_share_per_counter = grin->hashed_ids,
        .detail = &next,
    };
    memcpy(offer.header.bytes, next.pre_pow, PRE_POW_SIZE);
    nonce_prefix_apply(&next.prefix, &offer);
    actions_add_job(out, &offer, sizeof next);
    grin->last = next;
}

static void take_failure(grin_state *grin, uint32_t id, const rpc_error *failure, instant now,
                         actions *out) {
    if (id >= FIRST_SUBMIT_REQUEST)
        actions_add_verdict(out, id,
                            failure->code == TOO_LATE ? OUTCOME_STALE : rpc_refusal(failure->text),
                            failure->text);
    if (id == LOGIN_REQUEST) {
        actions_add(out, ACTION_FAIL, "it refused the login (%s); check user and password",
                    failure->text);
    } else if (failure->code == NOT_LOGGED_IN || failure->code == MWC_NOT_LOGGED_IN) {
        actions_add(out, ACTION_FAIL, "it has forgotten the login (%s)", failure->text);
    } else if (id == JOB_REQUEST) {
        actions_add(out, ACTION_WAITING, "it has no job yet: %s", failure->text);
        grin->ask_at = now + ASK_AGAIN_AFTER;
    }
}

static void take_reply(grin_state *grin, const json_t *reply, instant now, actions *out) {
    uint32_t id = rpc_request_of(reply);
    const json_t *result = json_object_get(reply, "result");
    const char *text = json_string_value(result);
    rpc_error failure = {.text = "the pool gave no reason"};
    if (id == 0)
        actions_add(out, ACTION_MALFORMED, "it is neither a job nor an answer to a request");
    else if (rpc_failed(reply, &failure) || json_is_false(result))
        take_failure(grin, id, &failure, now, out);
    else if (id == LOGIN_REQUEST)
        request(out, JOB_REQUEST, "getjobtemplate", json_null());
    else if (id == JOB_REQUEST)
        take_job(grin, result, now, out);
    else if (id >= FIRST_SUBMIT_REQUEST && !rpc_has(reply, "result"))
        actions_add(out, ACTION_MALFORMED, "its verdict has neither a result nor an error");
    else if (id >= FIRST_SUBMIT_REQUEST) /* a text other than "ok" names the block that was found */
        actions_add_verdict(out, id, OUTCOME_ACCEPTED, text && strcmp(text, "ok") != 0 ? text : "");
}

static void grin_receive(void *state, const char *line, size_t size, instant now, actions *out) {
    json_t *message = rpc_parse(line, size, out);
    if (!message)
        return;
    /* Replies repeat their request's method, so only this one name marks a request. */
    const char *method = json_string_value(json_object_get(message, "method"));
    if (method && strcmp(method, "job") == 0)
        take_job(state, json_object_get(message, "params"), now, out);
    else
        take_reply(state, message, now, out);
    json_decref(message);
}

/* Written by hand, because jansson cannot write a bare number past 2^63. */
static void grin_submit(void *state, const submission *share, uint32_t id, actions *out) {
    (void)state;
    const grin_job *source = share->job->offer.detail;
    const algorithm *alg = share->job->algorithm;
    char edges[LONGEST_PROOF * sizeof ",4294967295"] = "";
    for (size_t i = 0, used = 0; i < alg->proof_size; i++)
        used += (size_t)snprintf(edges + used, sizeof edges - used, "%s%" PRIu32, i ? "," : "",
                                 share->proof[i]);
    uint64_t nonce = share->job->offer.nonce_base | header_get_counter(share->header);
    actions_add(out, ACTION_SEND,
                "{\"id\":\"%" PRIu32 "\",\"jsonrpc\":\"2.0\",\"method\":\"submit\",\"params\":{"
                "\"edge_bits\":%u,\"height\":%" PRIu64 ",\"job_id\":%" PRIu64 ",\"nonce\":%" PRIu64
                ",\"pow\":[%s]}}",
                id, alg->variant, source->height, source->id, nonce, edges);
}

const dialect grin_dialect = {
    .state_size = sizeof(grin_state),
    .open = grin_open,
    .receive = grin_receive,
    .tick = grin_tick,
    .submit = grin_submit,
};
