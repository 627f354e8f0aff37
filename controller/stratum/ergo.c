/* Ergo's Stratum. A job's target is a decimal number, which a hash must stay below. */
#include "controller/model/target.h"
#include "controller/stratum/stratum_dataset.h"

enum { HEIGHT_AT = 1, MESSAGE_AT, TARGET_AT = 6, CLEAN_AT = 8 };

/* No pool wants a share for every few hashes. */
#define LEAST_DIFFICULTY 4

/* ErgoStratumServer's jobs have the block's target, which the difficulty multiplies. Miningcore's
 * have the share's, with a difficulty of 1. But for NiceHash its difficulty says the same as the
 * target again, in hashes, so that their product is about 2^256. */
static void apply_difficulty(double difficulty, dataset_job *told) {
    const u256 given = told->target;
    if (difficulty != 1 && target_difficulty(&given) / difficulty >= LEAST_DIFFICULTY) {
        told->network_target = target_below(&given);
        told->target = target_multiply(&given, difficulty);
    }
    told->target = target_below(&told->target);
}

static bool read_job(stratum *session, const json_t *params, stratum_job *detail, job_offer *offer,
                     error *err) {
    (void)detail;
    dataset_job told = {0};
    offer->clean = json_is_true(json_array_get(params, CLEAN_AT));
    if (!dataset_read_height(json_array_get(params, HEIGHT_AT), &told, err) ||
        !dataset_read_hash(json_array_get(params, MESSAGE_AT), "msg", told.header_hash, err) ||
        !dataset_read_target(json_array_get(params, TARGET_AT), 10, &told.target, err))
        return false;
    apply_difficulty(session->ignores_difficulty ? 1 : session->announced_difficulty, &told);
    return stratum_offer_dataset(session, &told, offer, err);
}

/* ErgoStratumServer reads only the first. Miningcore hashes only the last, and refuses an empty
 * time between them. */
static void write_share(const submission *share, paced_share *out) {
    const share_texts texts = dataset_share_texts(share);
    stratum_add_value(out, stratum_own_digits(share, &texts));
    stratum_add_value(out, "undefined");
    stratum_add_value(out, without_0x(texts.nonce));
}

static void ergo_open(void *state, const pool_config *pool, instant now, actions *out) {
    static const stratum_variant variant = {
        .read_extranonces = stratum_read_prefix,
        .read_job = read_job,
        .read_difficulty = stratum_bitcoin_difficulty,
        .write_share = write_share,
        .job_has_target = true,
        .takes_replies = true,
    };
    (void)now;
    stratum_open(state, &variant, pool, out);
}

const dialect ergo_dialect = {STRATUM_DIALECT(ergo_open)};

/* The pool's side has Miningcore's form, which suits miners whether they multiply or not. */

/* A miner that was written for ErgoStratumServer may leave out the whole nonce. */
static bool read_call(const algorithm *alg, const json_t *message, miner_call *call, error *err) {
    enum { WHOLE_NONCE_AT = 4 };
    const json_t *params = json_object_get(message, "params");
    const json_t *whole = json_array_get(params, WHOLE_NONCE_AT);
    if (call->kind != CALL_SUBMIT || json_string_length(whole) != NONCE_DIGITS)
        return stratum_read_dataset_call(alg, message, call, err);
    return stratum_read_call(params, call, err) && server_read_nonce(whole, &call->share, err);
}

static void accept_call(const miner_call *call, const served_job *work, actions *out) {
    server_reply(call,
                 call->kind == CALL_SUBSCRIBE
                     ? json_pack("[[[ss][ss]]si]", "mining.set_difficulty", work->prefix,
                                 "mining.notify", work->prefix, work->prefix,
                                 (int)work->free_bits / 8)
                     : json_true(),
                 NULL, out);
}

static void push_job(const served_job *work, actions *out) {
    enum { BLOCK_VERSION = 2 }; /* the first with this hash, and of no use to a miner */
    const job_texts texts = dataset_job_texts(work);
    char target[TARGET_DECIMAL_SIZE];
    if (work->has_new_prefix)
        stratum_push("mining.set_extranonce",
                     json_pack("[si]", work->prefix, (int)work->free_bits / 8), out);
    if (work->has_new_target)
        stratum_push("mining.set_difficulty", json_pack("[i]", 1), out);
    stratum_push("mining.notify",
                 json_pack("[sIsssissb]", work->id, (json_int_t)work->job->offer.header.height,
                           without_0x(texts.header_hash), "", "", BLOCK_VERSION,
                           target_format_decimal(&work->target, target), "", work->clean),
                 out);
}

const server_dialect ergo_server = {
    .methods = stratum_methods,
    .prefix = PREFIX_AT_SUBSCRIBE,
    .min_free_bits = STRATUM_MIN_FREE_BITS,
    .read_call = read_call,
    .accept = accept_call,
    .refuse = stratum_refuse,
    .push_job = push_job,
};
