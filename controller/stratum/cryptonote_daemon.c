/* Solo mining on a daemon with Monero's JSON-RPC. The methods go by their older names, which forks
 * know too. */
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "common/hex.h"
#include "common/memory.h"
#include "common/text.h"
#include "controller/model/target.h"
#include "controller/stratum/block_template.h"
#include "controller/stratum/rpc.h"
#include "pow/words.h"

enum { TEMPLATE_REQUEST = 1, TIP_REQUEST };
enum { BAD_ADDRESS = -4, SUBADDRESS = -12 };
enum { ROLL_BITS = 32, ADDRESS_SIZE = 256, ID_TEXT_SIZE = 65 };

#define POLL_INTERVAL (250 * MILLISECOND)
#define RETRY_INTERVAL SECOND
#define REFRESH_INTERVAL (15 * SECOND)

/* One block at a time. Until it is judged, no new job is taken, so any other block is its rival. */
typedef enum { BLOCK_NONE, BLOCK_SENT, BLOCK_SOUGHT, BLOCK_ON_CHAIN } block_phase;

typedef struct {
    char address[ADDRESS_SIZE];
    instant poll_at;           /* NEVER while a poll is on its way */
    instant refresh_at;        /* from then on, a poll asks for a template, and not for the tip */
    char parent[ID_TEXT_SIZE]; /* of the newest job; empty before the first */
    block_phase phase;
    char block[ID_TEXT_SIZE];
} daemon_state;

static bool awaits_verdict(const daemon_state *node) {
    return node->phase == BLOCK_SENT || node->phase == BLOCK_SOUGHT;
}

static void daemon_tick(void *state, instant now, actions *out) {
    daemon_state *node = state;
    if (now < node->poll_at || awaits_verdict(node))
        return;
    node->poll_at = NEVER;
    if (now < node->refresh_at)
        rpc_call(out, TIP_REQUEST, "getlastblockheader", json_object());
    else
        rpc_call(
            out, TEMPLATE_REQUEST, "getblocktemplate",
            json_pack("{ss si}", "wallet_address", node->address, "reserve_size", RESERVED_SIZE));
}

static void daemon_open(void *state, const pool_config *pool, instant now, actions *out) {
    daemon_state *node = state;
    if (text_copy(node->address, sizeof node->address, pool->address))
        daemon_tick(node, now, out);
    else
        actions_add(out, ACTION_FAIL, "its address is longer than any wallet's; check address");
}

static void ask_for_template(daemon_state *node, instant now, actions *out) {
    node->refresh_at = now;
    if (node->poll_at != NEVER)
        node->poll_at = now;
    daemon_tick(node, now, out);
}

/* The roll, and then the job's own random bytes. */
static void make_reserved(const block_template *block, uint64_t roll, uint8_t *reserved) {
    memcpy(reserved, block->bytes + block->reserved_at, RESERVED_SIZE);
    store_le32(reserved, (uint32_t)roll);
}

static void roll_blob(const block_template *block, uint64_t roll, header *blob) {
    uint8_t reserved[RESERVED_SIZE];
    make_reserved(block, roll, reserved);
    block_template_blob(block, reserved, blob);
}

static void roll_job(const job *j, uint64_t roll, header *blob) {
    roll_blob(j->offer.detail, roll, blob);
}

/* Unless the daemon's own blob comes out, its chain hashes blocks in some other way, and every
 * block that the farm found would be lost. */
static bool read_block(const json_t *result, block_template *block, error *err) {
    header ours;
    uint8_t theirs[MAX_BLOB_SIZE];
    size_t size = 0;
    uint64_t at = 0;
    if (!rpc_member_hex(result, "blocktemplate_blob", block->bytes, MIN_BLOB_SIZE, MAX_TEMPLATE,
                        &block->size, err) ||
        !rpc_member_u64(result, "reserved_offset", &at, err))
        return false;
    if (!block_template_parse(block, err))
        return FAIL(err, "block %s", err->text);
    if (at < block->extra_at || at > block->extra_end - RESERVED_SIZE)
        return FAIL(err, "\"reserved_offset\" is outside the miner's extra bytes");
    block->reserved_at = at;
    block_template_blob(block, NULL, &ours);
    return rpc_member_hex(result, "blockhashing_blob", theirs, 0, sizeof theirs, &size, err) &&
           ((size == ours.size && memcmp(theirs, ours.bytes, size) == 0) ||
            FAIL(err, "\"blockhashing_blob\" does not follow from its block as Monero's does"));
}

static bool read_target(const json_t *result, u256 *target, error *err) {
    uint64_t difficulty = 0, high = 0;
    const char *seed = json_string_value(json_object_get(result, "seed_hash"));
    if (seed && *seed)
        return FAIL(err, "\"seed_hash\" says that its chain is mined with RandomX");
    if (!rpc_member_u64(result, "difficulty", &difficulty, err))
        return false;
    if (difficulty == 0 || (rpc_u64(json_object_get(result, "difficulty_top64"), &high) && high))
        return FAIL(err, "difficulty is not from 1 to 2^64 - 1");
    *target = target_of_difficulty(difficulty);
    return true;
}

/* With 96 random bits in its reserved bytes, a job's headers are its own. */
static void offer_job(daemon_state *node, block_template *block, const u256 *target, actions *out) {
    char parent[ID_TEXT_SIZE];
    hex_encode(block->bytes + BLOB_PARENT_AT, BLOB_PARENT_SIZE, parent);
    job_offer offer = {.roll_bits = ROLL_BITS,
                       .roll = roll_job,
                       .target = *target,
                       .is_private = true,
                       .clean = strcmp(parent, node->parent) != 0,
                       .detail = block};
    randombytes_buf(block->bytes + block->reserved_at, RESERVED_SIZE);
    roll_blob(block, 0, &offer.header);
    actions_add_job(out, &offer, block_template_size(block));
    memcpy(node->parent, parent, sizeof parent);
    node->phase = BLOCK_NONE;
}

static void take_template(daemon_state *node, const json_t *result, instant now, actions *out) {
    block_template *block = must_alloc(1, sizeof *block);
    u256 target;
    error err;
    if (read_target(result, &target, &err) && read_block(result, block, &err))
        offer_job(node, block, &target, out);
    else
        actions_add(out, ACTION_FAIL, "its template's %s; check the node's coin", err.text);
    free(block);
    node->refresh_at = now + REFRESH_INTERVAL;
}

/* A daemon reports some failures in the result's status. */
static bool has_failed(const json_t *reply, rpc_error *failure) {
    if (rpc_failed(reply, failure))
        return true;
    const json_t *result = json_object_get(reply, "result");
    const char *status = json_string_value(json_object_get(result, "status"));
    *failure = (rpc_error){.text = status ? status : "it gave no status"};
    return strcmp(failure->text, "OK") != 0;
}

static const json_t *header_member(const json_t *reply, const char *key) {
    return json_object_get(json_object_get(json_object_get(reply, "result"), "block_header"), key);
}

/* A node that is catching up may be on a dead branch, so its jobs end. */
static void take_refusal(daemon_state *node, const rpc_error *failure, instant now, actions *out) {
    if (failure->code == BAD_ADDRESS || failure->code == SUBADDRESS)
        actions_add(out, ACTION_FAIL, "it refused the address (%s); check address", failure->text);
    else
        actions_add(out, *node->parent ? ACTION_FAIL : ACTION_WAITING, "the node has no work: %s",
                    failure->text);
    node->poll_at = now + RETRY_INTERVAL;
}

static void take_poll(daemon_state *node, uint32_t id, const json_t *reply, instant now,
                      actions *out) {
    const char *tip = json_string_value(header_member(reply, "hash"));
    rpc_error failure;
    node->poll_at = now + POLL_INTERVAL;
    if (awaits_verdict(node))
        return;
    if (has_failed(reply, &failure))
        take_refusal(node, &failure, now, out);
    else if (id == TEMPLATE_REQUEST)
        take_template(node, json_object_get(reply, "result"), now, out);
    else if (!tip || strcasecmp(tip, node->parent) != 0 || node->phase == BLOCK_ON_CHAIN)
        ask_for_template(node, now, out);
}

/* A daemon says OK to a block on an old tip too, so it is then asked for the block by its id. */
static void take_verdict(daemon_state *node, uint32_t id, const json_t *reply, instant now,
                         actions *out) {
    rpc_error failure;
    bool failed = has_failed(reply, &failure), sought = node->phase == BLOCK_SOUGHT;
    if (!failed && !sought) {
        node->phase = BLOCK_SOUGHT;
        rpc_call(out, id, "getblockheaderbyhash", json_pack("{ss}", "hash", node->block));
        return;
    }
    node->phase = BLOCK_NONE;
    error words;
    outcome verdict = OUTCOME_REJECTED;
    if (failed) {
        error_set(&words, "%s%s", sought ? "the node took it, and does not have it: " : "",
                  failure.text);
    } else if (json_is_false(header_member(reply, "orphan_status"))) {
        verdict = OUTCOME_ACCEPTED;
        error_set(&words, "block %s", node->block);
        node->phase = BLOCK_ON_CHAIN;
    } else {
        verdict = OUTCOME_STALE;
        error_set(&words, "block %s is on a side chain", node->block);
    }
    actions_add_verdict(out, id, verdict, words.text);
    ask_for_template(node, now, out);
}

static void daemon_receive(void *state, const char *line, size_t size, instant now, actions *out) {
    json_t *reply = rpc_parse(line, size, out);
    uint32_t id = rpc_request_of(reply);
    if (id >= FIRST_SUBMIT_REQUEST && awaits_verdict(state))
        take_verdict(state, id, reply, now, out);
    else if (id == TEMPLATE_REQUEST || id == TIP_REQUEST)
        take_poll(state, id, reply, now, out);
    else /* no other answer to that request can follow */
        actions_add(out, ACTION_FAIL, "its reply is not JSON-RPC; check the node's RPC port");
    json_decref(reply);
}

static void daemon_submit(void *state, const submission *share, uint32_t id, actions *out) {
    daemon_state *node = state;
    if (node->phase != BLOCK_NONE) {
        actions_withhold(out, id, OUTCOME_STALE, "not sent: the farm has just found this block");
        return;
    }
    const block_template *block = share->job->offer.detail;
    uint8_t *bytes = memcpy(must_alloc(block->size, 1), block->bytes, block->size);
    memcpy(bytes, share->header->bytes, MIN_BLOB_SIZE);
    make_reserved(block, share->roll, bytes + block->reserved_at);
    char *text = hex_encode(bytes, block->size, must_alloc(2 * block->size + 1, 1));
    rpc_call(out, id, "submitblock", json_pack("[s]", text));
    free(text);
    free(bytes);

    uint8_t hash[32];
    block_id(share->header, hash);
    hex_encode(hash, sizeof hash, node->block);
    node->phase = BLOCK_SENT;
}

const dialect cryptonote_daemon_dialect = {
    .state_size = sizeof(daemon_state),
    .open = daemon_open,
    .receive = daemon_receive,
    .tick = daemon_tick,
    .submit = daemon_submit,
};
