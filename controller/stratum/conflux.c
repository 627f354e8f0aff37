/* The Stratum of a Conflux node, which the pools follow. The subscription is the login, and nothing
 * says when a job is over. */
#include <inttypes.h>
#include <string.h>

#include "common/text.h"
#include "controller/model/target.h"
#include "controller/stratum/stratum.h"

enum { SUBSCRIBE_REQUEST = 1 };
enum { ID_AT, HEIGHT_AT, HEADER_AT, BOUNDARY_AT };

typedef struct {
    epoch_finder epochs;
    char user[STRATUM_TEXT_SIZE];
    nonce_prefix prefix;
    uint32_t newest_header, headers_of_shares[MAX_AWAITED_VERDICTS]; /* by request number */
} conflux;

static void conflux_open(void *state, const pool_config *pool, instant now, actions *out) {
    (void)now;
    conflux *s = state;
    s->epochs.algorithm = pool->algorithm;
    text_copy(s->user, sizeof s->user, pool->user);
    rpc_call(out, SUBSCRIBE_REQUEST, "mining.subscribe",
             json_pack("[ss]", pool->user, pool->password));
}

/* A hash must stay below the boundary, except that the highest boundary stands for none. */
static bool read_job(const json_t *params, char id[STRATUM_ID_SIZE], dataset_job *told,
                     error *err) {
    const u256 none = u256_max();
    if (!stratum_read_id(params, id, err) ||
        !dataset_read_height(json_array_get(params, HEIGHT_AT), told, err) ||
        !dataset_read_hash(json_array_get(params, HEADER_AT), "header", told->header_hash, err) ||
        !dataset_read_target(json_array_get(params, BOUNDARY_AT), 16, &told->target, err))
        return false;
    if (u256_compare(&told->target, &none) != 0)
        told->target = target_below(&told->target);
    return true;
}

/* Blocks that come side by side all count on this chain, so pools take shares of their last few
 * jobs. Only another nonce prefix, which NiceHash puts beside the parameters, ends them. */
static void take_job(conflux *s, const json_t *message, actions *out) {
    char id[STRATUM_ID_SIZE];
    dataset_job told = {0};
    job_offer offer = {.detail = id};
    const nonce_prefix before = s->prefix;
    error err;
    if (!nonce_prefix_read(&s->prefix, message, &err) ||
        !read_job(json_object_get(message, "params"), id, &told, &err) ||
        !dataset_job_offer(&s->epochs, &told, &s->prefix, &offer, &err)) {
        rpc_refuse_job(out, &err);
        return;
    }
    offer.clean = !nonce_prefix_equal(&before, &s->prefix);
    s->newest_header = (uint32_t)offer.template_id;
    actions_add_job(out, &offer, strlen(id) + 1);
}

/* The node's is [true], [false] or [false, REASON]. On a slow link a new job overtakes every share,
 * so being late makes a bare refusal stale, but not blameless. */
static void take_verdict(const conflux *s, uint32_t request, const json_t *reply, actions *out) {
    const json_t *result = json_object_get(reply, "result");
    const char *reason = json_string_value(json_array_get(result, 1));
    rpc_error failure;
    if (rpc_accepted(reply, &failure) ||
        (json_is_true(json_array_get(result, 0)) && !rpc_failed(reply, &failure))) {
        actions_add_verdict(out, request, OUTCOME_ACCEPTED, "");
        return;
    }
    bool is_late = s->headers_of_shares[request % MAX_AWAITED_VERDICTS] != s->newest_header;
    bool is_bare = !reason && !rpc_failed(reply, &failure);
    reason = reason ? reason : failure.text;
    outcome verdict = is_late && is_bare ? OUTCOME_STALE : rpc_refusal(reason);
    actions_add_verdict(out, request, verdict, reason)->late = is_late;
}

static void take_message(conflux *s, const json_t *message, actions *out) {
    const char *method = json_string_value(json_object_get(message, "method"));
    uint32_t id = method ? 0 : rpc_request_of(message); /* a job has an id too */
    rpc_error failure;
    if (method && strcmp(method, "mining.notify") == 0)
        take_job(s, message, out);
    else if (id >= FIRST_SUBMIT_REQUEST)
        take_verdict(s, id, message, out);
    else if (id != SUBSCRIBE_REQUEST)
        actions_add(out, ACTION_MALFORMED, "it is neither a job nor an answer to a request");
    else if (rpc_refused(message, &failure))
        rpc_refuse_login(out, failure.text);
    else if (rpc_accepted(message, &failure)) /* or else only a job shows that it was */
        actions_add(out, ACTION_LOGGED_IN, "%s", "");
}

static void conflux_receive(void *state, const char *line, size_t size, instant now, actions *out) {
    (void)now;
    json_t *message = rpc_parse(line, size, out);
    if (message)
        take_message(state, message, out);
    json_decref(message);
}

static void conflux_submit(void *state, const submission *share, uint32_t request, actions *out) {
    conflux *s = state;
    const share_texts texts = dataset_share_texts(share);
    s->headers_of_shares[request % MAX_AWAITED_VERDICTS] = (uint32_t)share->job->offer.template_id;
    rpc_call(out, request, "mining.submit",
             json_pack("[ssss]", s->user, (const char *)share->job->offer.detail, texts.nonce,
                       texts.header_hash));
}

/* It has no harmless request, and needs none with two jobs a second. */
static bool conflux_probe(void *state, actions *out) {
    (void)state, (void)out;
    return false;
}

const dialect conflux_dialect = {
    .state_size = sizeof(conflux),
    .open = conflux_open,
    .receive = conflux_receive,
    .submit = conflux_submit,
    .probe = conflux_probe,
};

/* As the node does, it finds a share's job by the header hash. */
static bool read_call(const algorithm *alg, const json_t *message, miner_call *call, error *err) {
    enum { NONCE_AT = 2, HASH_AT };
    (void)alg;
    const json_t *params = json_object_get(message, "params");
    if (call->kind != CALL_SUBMIT)
        return stratum_read_call(params, call, err);
    return dataset_read_share(json_array_get(params, NONCE_AT), json_array_get(params, HASH_AT),
                              &call->share, err);
}

/* open-cfxmine takes any `error` for one, even null. */
static void reply(const miner_call *call, const char *member, json_t *value, actions *out) {
    rpc_send(out, json_pack("{sO ss so}", "id", call->id, "jsonrpc", "2.0", member, value));
}

static void accept_call(const miner_call *call, const served_job *work, actions *out) {
    (void)work;
    reply(call, "result", call->kind == CALL_SUBMIT ? json_pack("[b]", true) : json_true(), out);
}

static void refuse_call(const miner_call *call, refusal why, const char *words, actions *out) {
    enum { UNKNOWN_METHOD = -32601, BAD_PARAMS = -32602, OTHER = -32000 };
    int code = why == REFUSAL_UNKNOWN_METHOD ? UNKNOWN_METHOD
               : why == REFUSAL_MALFORMED    ? BAD_PARAMS
                                             : OTHER;
    if (call->kind == CALL_SUBMIT)
        reply(call, "result", json_pack("[bs]", false, words), out);
    else
        server_reply(call, json_false(), json_pack("{si ss}", "code", code, "message", words), out);
}

static void push_job(const served_job *work, actions *out) {
    const job_texts texts = dataset_job_texts(work);
    rpc_call(out, 0, "mining.notify",
             json_pack("[soss]", texts.header_hash,
                       json_sprintf("%" PRIu32, work->job->offer.header.height), texts.header_hash,
                       texts.target));
}

static const server_method methods[] = {
    {"mining.submit", CALL_SUBMIT},
    {"mining.subscribe", CALL_LOGIN},
    {"mining.hashrate", CALL_PING},
    {"eth_submitHashrate", CALL_PING},
    {0},
};

const server_dialect conflux_server = {
    .methods = methods,
    .prefix = PREFIX_NONE,
    .read_call = read_call,
    .accept = accept_call,
    .refuse = refuse_call,
    .push_job = push_job,
};
