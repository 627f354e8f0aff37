/* The Monero-style dialect of Tari's Cuckaroo29 pools. */
#include <endian.h>
#include <string.h>

#include "common/hex.h"
#include "common/text.h"
#include "controller/upstream/rpc.h"
#include "controller/upstream/target.h"

enum { LOGIN_REQUEST = 1, KEEPALIVE_REQUEST };
enum { NONCE_SIZE = 8, MINING_HASH_SIZE = 32, ID_SIZE = 129 };

#define KEEPALIVE_INTERVAL (30 * SECOND)

typedef struct {
    char id[ID_SIZE];
    uint64_t height; /* 0 when the pool states none */
    uint8_t mining_hash[MINING_HASH_SIZE];
    uint64_t difficulty;
    nonce_prefix prefix;
} tari_job;

typedef struct {
    char session[ID_SIZE];
    tari_job last;
    instant keepalive_at; /* NEVER unless the pool offers keep-alives */
} tari_state;

static void request(actions *out, uint32_t id, const char *method, json_t *params) {
    rpc_send(out, json_pack("{sI ss ss so}", "id", (json_int_t)id, "jsonrpc", "2.0", "method",
                            method, "params", params));
}

static void tari_open(void *state, const pool_config *pool, instant now, actions *out) {
    (void)now;
    tari_state *tari = state;
    tari->keepalive_at = NEVER;
    request(out, LOGIN_REQUEST, "login", rpc_login_params(pool));
}

static void tari_tick(void *state, instant now, actions *out) {
    tari_state *tari = state;
    if (now < tari->keepalive_at)
        return;
    tari->keepalive_at = now + KEEPALIVE_INTERVAL;
    request(out, KEEPALIVE_REQUEST, "keepalived", json_pack("{ss}", "id", tari->session));
}

static bool read_id(const json_t *object, const char *key, char id[ID_SIZE], error *err) {
    const char *text = json_string_value(json_object_get(object, key));
    return (text && text_copy(id, ID_SIZE, text)) ||
           FAIL(err, "\"%s\" is missing, or not a string of at most %d bytes", key, ID_SIZE - 1);
}

static bool read_difficulty(const json_t *params, uint64_t *difficulty, error *err) {
    if (*difficulty > 0 && !rpc_has(params, "target"))
        return true;
    uint64_t target = 0;
    size_t size = 0;
    if (!rpc_member_hex(params, "target", (uint8_t *)&target, sizeof target, sizeof target, &size,
                        err))
        return false;
    if (target == 0)
        return FAIL(err, "\"target\" is zero, which no share can meet");
    *difficulty = UINT64_MAX / le64toh(target);
    return true;
}

/* A job without `target` or `xn` keeps the last one: a needless prefix costs nothing, where a
 * missing one costs every share. */
static bool read_job(const json_t *params, tari_job *next, error *err) {
    size_t size = 0;
    next->height = 0;
    return read_id(params, "job_id", next->id, err) &&
           rpc_member_hex(params, "blob", next->mining_hash, MINING_HASH_SIZE, MINING_HASH_SIZE,
                          &size, err) &&
           (!rpc_has(params, "height") || rpc_member_u64(params, "height", &next->height, err)) &&
           read_difficulty(params, &next->difficulty, err) &&
           nonce_prefix_read(&next->prefix, params, err);
}

static bool ends_earlier_jobs(const tari_job *next, const tari_job *last) {
    bool other_work = memcmp(next->mining_hash, last->mining_hash, MINING_HASH_SIZE) != 0;
    bool may_be_other_block = next->height == 0 || strcmp(next->id, last->id) == 0;
    return next->height != last->height || (other_work && may_be_other_block) ||
           !nonce_prefix_equal(&next->prefix, &last->prefix);
}

static void take_job(tari_state *tari, const json_t *params, actions *out) {
    tari_job next = tari->last;
    error err;
    if (!read_job(params, &next, &err)) {
        actions_add(out, ACTION_MALFORMED, "its job's %s", err.text);
        return;
    }
    job_offer offer = {
        .header = {.size = NONCE_SIZE + MINING_HASH_SIZE,
                   .counter = {{.offset = 0, .width = NONCE_SIZE, .big_endian = true}}},
        .target = target_of_difficulty(next.difficulty),
        .clean = ends_earlier_jobs(&next, &tari->last),
        .detail = &next,
    };
    memcpy(offer.header.bytes + NONCE_SIZE, next.mining_hash, MINING_HASH_SIZE);
    nonce_prefix_apply(&next.prefix, &offer);
    actions_add_job(out, &offer, sizeof next);
    tari->last = next;
}

static bool offers_keepalive(const json_t *result) {
    const json_t *extensions = json_object_get(result, "extensions");
    for (size_t i = 0; i < json_array_size(extensions); i++) {
        const char *name = json_string_value(json_array_get(extensions, i));
        if (name && strcmp(name, "keepalive") == 0)
            return true;
    }
    return false;
}

static void take_login(tari_state *tari, const json_t *reply, instant now, actions *out) {
    const json_t *result = json_object_get(reply, "result");
    rpc_error failure;
    error err;
    if (rpc_failed(reply, &failure)) {
        actions_add(out, ACTION_FAIL, "it refused the login (%s); check user and password",
                    failure.text);
    } else if (!read_id(result, "id", tari->session, &err)) {
        actions_add(out, ACTION_FAIL, "in its answer to the login, %s; check the protocol",
                    err.text);
    } else {
        if (offers_keepalive(result))
            tari->keepalive_at = now + KEEPALIVE_INTERVAL;
        if (rpc_has(result, "job"))
            take_job(tari, json_object_get(result, "job"), out);
    }
}

static void take_verdict(uint32_t id, const json_t *reply, actions *out) {
    const json_t *result = json_object_get(reply, "result");
    const char *status = json_string_value(json_object_get(result, "status"));
    rpc_error failure;
    if (rpc_failed(reply, &failure)) {
        actions_add_verdict(out, id, rpc_refusal(failure.text), failure.text);
        if (strcasestr(failure.text, "unauthenticated"))
            actions_add(out, ACTION_FAIL, "it has forgotten the login (%s)", failure.text);
    } else if (json_is_true(result) || (status && strcasecmp(status, "OK") == 0)) {
        actions_add_verdict(out, id, OUTCOME_ACCEPTED, "");
    } else {
        const char *reason = status ? status : "the pool gave no reason";
        actions_add_verdict(out, id, rpc_refusal(reason), reason);
    }
}

static void tari_receive(void *state, const char *line, size_t size, instant now, actions *out) {
    json_t *message = rpc_parse(line, size, out);
    if (!message)
        return;
    const char *method = json_string_value(json_object_get(message, "method"));
    uint32_t id = rpc_request_of(message);
    if (method && strcmp(method, "job") == 0)
        take_job(state, json_object_get(message, "params"), out);
    else if (id == LOGIN_REQUEST)
        take_login(state, message, now, out);
    else if (id >= FIRST_SUBMIT_REQUEST)
        take_verdict(id, message, out);
    else if (id != KEEPALIVE_REQUEST)
        actions_add(out, ACTION_MALFORMED, "it is neither a job nor an answer to a request");
    json_decref(message);
}

static void tari_submit(void *state, const submission *share, uint32_t id, actions *out) {
    const tari_state *tari = state;
    const tari_job *source = share->job->offer.detail;
    json_t *edges = json_array();
    for (size_t i = 0; i < share->job->algorithm->proof_size; i++)
        json_array_append_new(edges, json_integer(share->proof[i]));
    char nonce[2 * NONCE_SIZE + 1];
    char digest[2 * sizeof share->result->digest + 1];
    hex_encode(share->header->bytes, NONCE_SIZE, nonce);
    hex_encode(share->result->digest, sizeof share->result->digest, digest);
    request(out, id, "submit",
            json_pack("{ss ss ss so ss}", "id", tari->session, "job_id", source->id, "nonce", nonce,
                      "pow", edges, "result", digest));
}

const dialect tari_dialect = {
    .state_size = sizeof(tari_state),
    .open = tari_open,
    .receive = tari_receive,
    .tick = tari_tick,
    .submit = tari_submit,
};
