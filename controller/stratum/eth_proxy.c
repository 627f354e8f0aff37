/* eth-proxy: a node's calls behind a login. A pushed job looks like the answer to `eth_getWork`. It
 * has no id and no nonce prefix, and nothing says when a job is over. */
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "common/text.h"
#include "controller/stratum/eth_work.h"

enum { LOGIN_REQUEST = 1, WORK_REQUEST };
enum { UNKNOWN_METHOD = -3, RPC_UNKNOWN_METHOD = -32601 };
enum { WORKER_SIZE = 256 };

typedef struct {
    epoch_finder epochs;
    char worker[WORKER_SIZE];
    bool logged_in, answers_polls;
    job_offer newest;
    uint32_t header_count;                            /* a job's detail is this count as it came */
    uint32_t headers_of_shares[MAX_AWAITED_VERDICTS]; /* by request number */
} eth_proxy;

static void call(const eth_proxy *s, uint32_t id, const char *method, json_t *params,
                 actions *out) {
    rpc_send(out, json_pack("{sI ss ss so ss*}", "id", (json_int_t)id, "jsonrpc", "2.0", "method",
                            method, "params", params, "worker", *s->worker ? s->worker : NULL));
}

/* The worker of ADDRESS.WORKER travels apart, since open-etc-pool takes only a bare address. A
 * path after it, as in Nanopool's /EMAIL, stays with the address. An e-mail address stays whole. */
static void eth_proxy_open(void *state, const pool_config *pool, instant now, actions *out) {
    (void)now;
    eth_proxy *s = state;
    s->epochs.algorithm = pool->algorithm;
    const char *path = pool->user + strcspn(pool->user, "/");
    const bool is_email = memchr(pool->user, '@', (size_t)(path - pool->user)) != NULL;
    const char *dot = is_email ? path : pool->user + strcspn(pool->user, "./");
    if (*dot == '.')
        text_copy(s->worker, MIN(sizeof s->worker, (size_t)(path - dot)), dot + 1);
    char *login = must_format("%.*s%s", (int)(dot - pool->user), pool->user, path);
    call(s, LOGIN_REQUEST, "eth_submitLogin", json_pack("[ss]", login, pool->password), out);
    free(login);
}

/* Pools still pay for a share of their last few headers, so a job ends only with its epoch. */
static void take_work(eth_proxy *s, const json_t *work, actions *out) {
    dataset_job told;
    job_offer offer = {.detail = &s->header_count};
    const uint32_t epoch_before = s->epochs.of_seed.first_height;
    error err;
    if (!eth_read_work(work, &told, &err) ||
        !dataset_job_offer(&s->epochs, &told, &(nonce_prefix){0}, &offer, &err)) {
        rpc_refuse_job(out, &err);
        return;
    }
    if (s->header_count > 0 && dataset_same_work(&offer, &s->newest))
        return;
    offer.clean = s->epochs.of_seed.first_height != epoch_before;
    s->header_count += s->header_count == 0 || offer.template_id != s->newest.template_id;
    s->newest = offer;
    actions_add_job(out, &offer, sizeof s->header_count);
}

static void take_login(eth_proxy *s, const json_t *reply, actions *out) {
    rpc_error failure;
    if (rpc_refused(reply, &failure)) {
        rpc_refuse_login(out, failure.text);
        return;
    }
    s->logged_in = true;
    if (rpc_accepted(reply, &failure)) /* or else only a job shows that it was */
        actions_add(out, ACTION_LOGGED_IN, "%s", "");
    eth_ask_for_work(WORK_REQUEST, out);
}

/* A stale share gets a bare `false`, as a wrong one does. */
static void take_verdict(const eth_proxy *s, uint32_t request, const json_t *reply, actions *out) {
    rpc_error failure;
    if (rpc_accepted(reply, &failure)) {
        actions_add_verdict(out, request, OUTCOME_ACCEPTED, "");
        return;
    }
    bool is_late = s->headers_of_shares[request % MAX_AWAITED_VERDICTS] != s->header_count;
    outcome verdict =
        is_late && !rpc_failed(reply, &failure) ? OUTCOME_STALE : rpc_refusal(failure.text);
    actions_add_verdict(out, request, verdict, failure.text)->blameless = is_late;
}

static void take_poll_error(const rpc_error *failure, actions *out) {
    bool may_push = failure->code == UNKNOWN_METHOD || failure->code == RPC_UNKNOWN_METHOD;
    actions_add(out, may_push ? ACTION_WAITING : ACTION_FAIL, "it has no work (%s)", failure->text);
}

/* Ethermine refused a login under an id of its own. */
static void take_message(eth_proxy *s, const json_t *message, actions *out) {
    const json_t *result = json_object_get(message, "result");
    uint32_t id = rpc_request_of(message);
    rpc_error failure;
    bool failed = rpc_failed(message, &failure);
    if (!s->logged_in && (id == LOGIN_REQUEST || failed)) {
        take_login(s, message, out);
    } else if (json_is_string(json_array_get(result, 0))) {
        s->answers_polls |= id == WORK_REQUEST;
        take_work(s, result, out);
    } else if (id >= FIRST_SUBMIT_REQUEST) {
        take_verdict(s, id, message, out);
    } else if (id == WORK_REQUEST && failed) {
        take_poll_error(&failure, out);
    } else {
        actions_add(out, ACTION_MALFORMED, "it is neither a job nor an answer to a request");
    }
}

static void eth_proxy_receive(void *state, const char *line, size_t size, instant now,
                              actions *out) {
    (void)now;
    json_t *message = rpc_parse(line, size, out);
    if (message)
        take_message(state, message, out);
    json_decref(message);
}

static void eth_proxy_submit(void *state, const submission *share, uint32_t request, actions *out) {
    eth_proxy *s = state;
    s->headers_of_shares[request % MAX_AWAITED_VERDICTS] =
        *(const uint32_t *)share->job->offer.detail;
    call(s, request, "eth_submitWork", eth_write_share(share), out);
}

static bool eth_proxy_probe(void *state, actions *out) {
    const eth_proxy *s = state;
    if (s->answers_polls)
        eth_ask_for_work(WORK_REQUEST, out);
    return s->answers_polls;
}

const dialect eth_proxy_dialect = {
    .state_size = sizeof(eth_proxy),
    .alternative = "ethereum-stratum",
    .open = eth_proxy_open,
    .receive = eth_proxy_receive,
    .submit = eth_proxy_submit,
    .probe = eth_proxy_probe,
};

static bool read_call(const algorithm *alg, const json_t *message, miner_call *asked, error *err) {
    (void)alg;
    const json_t *params = json_object_get(message, "params");
    if (asked->kind == CALL_SUBMIT)
        return eth_read_share(params, &asked->share, err);
    if (asked->kind == CALL_LOGIN)
        asked->worker = json_string_value(json_object_get(message, "worker"));
    return stratum_read_call(params, asked, err);
}

static void accept_call(const miner_call *asked, const served_job *work, actions *out) {
    server_reply(asked, asked->kind == CALL_GET_JOB ? eth_write_work(work) : json_true(), NULL,
                 out);
}

/* With open-etc-pool's codes. */
static void refuse_call(const miner_call *asked, refusal why, const char *words, actions *out) {
    static const int codes[REFUSAL_COUNT] = {
        [REFUSAL_MALFORMED] = -1, [REFUSAL_UNKNOWN_METHOD] = UNKNOWN_METHOD,
        [REFUSAL_LOGIN] = -1,     [REFUSAL_TOO_EARLY] = 25,
        [REFUSAL_NO_WORK] = 0,    [REFUSAL_STALE] = 21,
        [REFUSAL_DUPLICATE] = 22, [REFUSAL_LOW_DIFFICULTY] = 23,
        [REFUSAL_PREFIX] = 23,    [REFUSAL_INVALID] = 23};
    server_reply(asked, asked->kind == CALL_SUBMIT ? json_false() : NULL,
                 json_pack("{si ss}", "code", codes[why], "message", words), out);
}

static void push_job(const served_job *work, actions *out) {
    rpc_send(out,
             json_pack("{si ss so}", "id", 0, "jsonrpc", "2.0", "result", eth_write_work(work)));
}

static const server_method methods[] = {
    {"eth_submitWork", CALL_SUBMIT},
    {"eth_submitLogin", CALL_LOGIN},
    {"eth_getWork", CALL_GET_JOB},
    {"eth_submitHashrate", CALL_PING},
    {0},
};

const server_dialect eth_proxy_server = {
    .methods = methods,
    .prefix = PREFIX_NONE,
    .read_call = read_call,
    .accept = accept_call,
    .refuse = refuse_call,
    .push_job = push_job,
};
