#include "controller/stratum/node_session.h"

#define POLL_INTERVAL (250 * MILLISECOND)
#define RETRY_INTERVAL SECOND
#define REFRESH_INTERVAL (30 * SECOND) /* of work that stays the same */

enum { MAX_REFUSED_POLLS = 5 };

void node_tick(void *state, instant now, actions *out) {
    node_session *node = state;
    if (now < node->poll_at)
        return;
    node->poll_at = NEVER;
    node->variant->ask_for_work(NODE_WORK_REQUEST, out);
}

void node_open(node_session *node, const node_variant *variant, instant now, actions *out) {
    *node = (node_session){.variant = variant, .poll_at = now, .offered_at = NEVER};
    node_tick(node, now, out);
}

static void take_work(node_session *node, const json_t *work, instant now, actions *out) {
    const size_t first = out->count;
    node->variant->take_work(
        node, work, node->offered_at == NEVER || now - node->offered_at >= REFRESH_INTERVAL, out);
    node->poll_at = now + POLL_INTERVAL;
    node->refused_polls = 0;
    node->block_sent &= node->unanswered_blocks > 0;
    if (out->count > first && out->items[first].kind == ACTION_JOB) {
        node->offered_at = now;
        node->block_sent &= !out->items[first].offer.clean;
    }
}

/* A node that has lost touch with the network may be on a dead branch, so its jobs end. So do
 * those of one that has had no work for some seconds, since it cannot tell of a new block. */
static void take_refusal(node_session *node, const rpc_error *failure, instant now, actions *out) {
    bool ends_jobs = ++node->refused_polls >= MAX_REFUSED_POLLS ||
                     (node->variant->is_cut_off && node->variant->is_cut_off(failure));
    actions_add(out, ends_jobs && node->offered_at != NEVER ? ACTION_FAIL : ACTION_WAITING,
                "the node has no work: %s", failure->text);
    node->poll_at = now + RETRY_INTERVAL;
}

bool node_says_true(const json_t *reply, rpc_error *failure) {
    return !rpc_failed(reply, failure) && json_is_true(json_object_get(reply, "result"));
}

static void take_verdict(node_session *node, uint32_t id, const json_t *reply, instant now,
                         actions *out) {
    rpc_error failure = {.text = "the node refused the block, and its log says why"};
    bool accepted = node->variant->accepts(reply, &failure);
    actions_add_verdict(out, id, accepted ? OUTCOME_ACCEPTED : rpc_refusal(failure.text),
                        accepted ? "a block" : failure.text);
    node->unanswered_blocks -= node->unanswered_blocks > 0;
    node->block_sent &= accepted;
    if (node->poll_at != NEVER)
        node->poll_at = now;
    node_tick(node, now, out);
}

void node_receive(void *state, const char *line, size_t size, instant now, actions *out) {
    node_session *node = state;
    json_t *reply = rpc_parse(line, size, out);
    uint32_t id = rpc_request_of(reply);
    rpc_error failure;
    if (id >= FIRST_SUBMIT_REQUEST)
        take_verdict(node, id, reply, now, out);
    else if (id != NODE_WORK_REQUEST) /* no other answer to that request can follow */
        actions_add(out, ACTION_FAIL, "its reply is not JSON-RPC; check that it is %s",
                    node->variant->software);
    else if (rpc_failed(reply, &failure))
        take_refusal(node, &failure, now, out);
    else
        take_work(node, json_object_get(reply, "result"), now, out);
    json_decref(reply);
}

bool node_may_submit(node_session *node, uint32_t request, actions *out) {
    if (node->block_sent) { /* it would only compete with the farm's own */
        actions_withhold(out, request, OUTCOME_STALE,
                         "not sent: the farm has just found this block");
        return false;
    }
    node->unanswered_blocks++;
    node->block_sent = true;
    return true;
}
