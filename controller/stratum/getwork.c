/* Solo mining on a dcrd. It has no long polling, and no shares: only blocks. */
#include <sodium.h>
#include <string.h>

#include "common/hex.h"
#include "controller/stratum/decred_header.h"

enum { WORK_REQUEST = 1 };
enum { PADDING_SIZE = 12, DATA_SIZE = DECRED_HEADER_SIZE + PADDING_SIZE };
enum { NO_PEERS = -9, STILL_SYNCING = -10 };

#define POLL_INTERVAL (250 * MILLISECOND)
#define RETRY_INTERVAL SECOND
#define REFRESH_INTERVAL (30 * SECOND) /* of a template in which only the time moves */

typedef struct {
    uint8_t padding[PADDING_SIZE];
} getwork_job;

typedef struct {
    const algorithm *alg;
    instant poll_at; /* NEVER while a poll is on its way */
    uint8_t last[DECRED_TIME_AT];
    instant offered_at; /* NEVER before the first job */
    unsigned unanswered_blocks;
    bool block_sent; /* and the node has not said since what to build on */
} getwork_state;

static void request(actions *out, uint32_t id, json_t *params) {
    rpc_send(out, json_pack("{ss sI ss so}", "jsonrpc", "1.0", "id", (json_int_t)id, "method",
                            "getwork", "params", params));
}

static void getwork_tick(void *state, instant now, actions *out) {
    getwork_state *node = state;
    if (now < node->poll_at)
        return;
    node->poll_at = NEVER;
    request(out, WORK_REQUEST, json_array());
}

static void getwork_open(void *state, const pool_config *pool, instant now, actions *out) {
    *(getwork_state *)state =
        (getwork_state){.alg = pool->algorithm, .poll_at = now, .offered_at = NEVER};
    getwork_tick(state, now, out);
}

/* Every caller gets the same template, and all of the extra data is the miner's. With 224 random
 * bits in it, the header is this job's alone. */
static void offer_job(getwork_state *node, const uint8_t *data, const u256 *target, instant now,
                      actions *out) {
    getwork_job detail;
    memcpy(detail.padding, data + DECRED_HEADER_SIZE, PADDING_SIZE);
    job_offer offer = {
        .target = *target,
        .clean =
            memcmp(data + DECRED_PARENT_AT, node->last + DECRED_PARENT_AT, DECRED_PARENT_SIZE) != 0,
        .is_private = true,
        .detail = &detail,
    };
    memcpy(offer.header.bytes, data, DECRED_HEADER_SIZE);
    randombytes_buf(offer.header.bytes + DECRED_EXTRA_AT, DECRED_EXTRA_SIZE);
    decred_set_nonce(&offer.header, DECRED_EXTRA_AT, DECRED_EXTRA_SIZE);
    actions_add_job(out, &offer, sizeof detail);
    memcpy(node->last, data, sizeof node->last);
    node->offered_at = now;
    node->block_sent &= !offer.clean;
}

static void take_work(getwork_state *node, const json_t *work, instant now, actions *out) {
    uint8_t data[DATA_SIZE];
    uint8_t reversed[sizeof(u256)];
    size_t size = 0;
    error err;
    if (!rpc_member_hex(work, "data", data, sizeof data, sizeof data, &size, &err) ||
        !rpc_member_hex(work, "target", reversed, sizeof reversed, sizeof reversed, &size, &err)) {
        actions_add(out, ACTION_FAIL, "its work's %s; check that it is a dcrd", err.text);
        return;
    }
    /* The padding is that of the hash in force. */
    bool wants_blake3 = sodium_is_zero(data + DECRED_HEADER_SIZE, PADDING_SIZE);
    if (wants_blake3 != (node->alg->variant == DECRED_BLAKE3)) {
        actions_add(out, ACTION_FAIL, "its chain is mined with %s; make that its algorithm",
                    wants_blake3 ? "blake3-decred" : "blake256-decred");
        return;
    }
    u256 target = u256_from_little_endian(reversed);
    node->poll_at = now + POLL_INTERVAL;
    node->block_sent &= node->unanswered_blocks > 0;
    if (node->offered_at == NEVER || now - node->offered_at >= REFRESH_INTERVAL ||
        memcmp(data, node->last, sizeof node->last) != 0)
        offer_job(node, data, &target, now, out);
}

/* A node that has lost touch with the network may be on a dead branch, so its jobs end. */
static void take_refusal(getwork_state *node, const rpc_error *failure, instant now, actions *out) {
    bool out_of_sync = failure->code == NO_PEERS || failure->code == STILL_SYNCING;
    actions_add(out, out_of_sync && node->offered_at != NEVER ? ACTION_FAIL : ACTION_WAITING,
                "the node has no work: %s", failure->text);
    node->poll_at = now + RETRY_INTERVAL;
}

static void take_verdict(getwork_state *node, uint32_t id, const json_t *reply, instant now,
                         actions *out) {
    rpc_error failure = {.text = "the node refused the block, and its log says why"};
    bool accepted = !rpc_failed(reply, &failure) && json_is_true(json_object_get(reply, "result"));
    actions_add_verdict(out, id, accepted ? OUTCOME_ACCEPTED : OUTCOME_REJECTED,
                        accepted ? "a block" : failure.text);
    node->unanswered_blocks -= node->unanswered_blocks > 0;
    node->block_sent &= accepted;
    if (node->poll_at != NEVER)
        node->poll_at = now;
    getwork_tick(node, now, out);
}

static void getwork_receive(void *state, const char *line, size_t size, instant now, actions *out) {
    json_t *reply = rpc_parse(line, size, out);
    uint32_t id = rpc_request_of(reply);
    rpc_error failure;
    if (id >= FIRST_SUBMIT_REQUEST)
        take_verdict(state, id, reply, now, out);
    else if (id != WORK_REQUEST) /* no other answer to that request can follow */
        actions_add(out, ACTION_FAIL, "its reply is not JSON-RPC; check that it is a dcrd");
    else if (rpc_failed(reply, &failure))
        take_refusal(state, &failure, now, out);
    else
        take_work(state, json_object_get(reply, "result"), now, out);
    json_decref(reply);
}

static void getwork_submit(void *state, const submission *share, uint32_t id, actions *out) {
    getwork_state *node = state;
    if (node->block_sent) { /* it would only compete with the farm's own */
        actions_withhold(out, id, OUTCOME_STALE, "not sent: the farm has just found this block");
        return;
    }
    const getwork_job *source = share->job->offer.detail;
    char data[2 * DATA_SIZE + 1];
    hex_encode(share->header->bytes, DECRED_HEADER_SIZE, data);
    hex_encode(source->padding, PADDING_SIZE, data + 2 * DECRED_HEADER_SIZE);
    request(out, id, json_pack("[s]", data));
    node->unanswered_blocks++;
    node->block_sent = true;
}

const dialect getwork_dialect = {
    .state_size = sizeof(getwork_state),
    .open = getwork_open,
    .receive = getwork_receive,
    .tick = getwork_tick,
    .submit = getwork_submit,
};
