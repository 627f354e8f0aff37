/* The Stratum of KawPow and its kin. Each job has its own target. */
#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>

#include "controller/model/target.h"
#include "controller/stratum/stratum_dataset.h"
#include "pow/words.h"

enum { HEADER_AT = 1, SEED_AT, TARGET_AT, CLEAN_AT, HEIGHT_AT, BITS_AT };

/* Mining does not need it. */
static u256 read_network_target(const json_t *value) {
    uint8_t bits[sizeof(uint32_t)];
    size_t size = 0;
    error ignored;
    return rpc_hex(value, "bits", bits, sizeof bits, sizeof bits, &size, &ignored)
               ? target_of_bits(load_be32(bits))
               : (u256){0};
}

static bool read_job(stratum *session, const json_t *params, stratum_job *detail, job_offer *offer,
                     error *err) {
    (void)detail;
    dataset_job told = {.has_seed = true,
                        .network_target = read_network_target(json_array_get(params, BITS_AT))};
    offer->clean = json_is_true(json_array_get(params, CLEAN_AT));
    return dataset_read_hash(json_array_get(params, HEADER_AT), "header", told.header_hash, err) &&
           dataset_read_hash(json_array_get(params, SEED_AT), "seed", told.seed, err) &&
           dataset_read_target(json_array_get(params, TARGET_AT), 16, &told.target, err) &&
           dataset_read_height(json_array_get(params, HEIGHT_AT), &told, err) &&
           stratum_offer_dataset(session, &told, offer, err);
}

/* kawpow-stratum-pool cuts two characters off each, unseen. */
static void write_share(const submission *share, paced_share *out) {
    const share_texts texts = dataset_share_texts(share);
    stratum_add_value(out, texts.nonce);
    stratum_add_value(out, texts.header_hash);
    stratum_add_value(out, texts.mix);
}

static void kawpow_open(void *state, const pool_config *pool, instant now, actions *out) {
    static const stratum_variant variant = {
        .read_extranonces = stratum_read_prefix,
        .read_job = read_job,
        .read_difficulty = stratum_bitcoin_difficulty,
        .write_share = write_share,
        .job_has_target = true,
        .takes_replies = true,
        .takes_suggestions = true,
    };
    (void)now;
    stratum_open(state, &variant, pool, out);
}

const dialect kawpow_dialect = {STRATUM_DIALECT(kawpow_open)};

static void accept_call(const miner_call *call, const served_job *work, actions *out) {
    server_reply(call, call->kind == CALL_SUBSCRIBE ? json_pack("[ns]", work->prefix) : json_true(),
                 NULL, out);
}

/* kawpowminer searches for the easier of the two targets. */
static uint32_t bits_of(const served_job *work) {
    const job_offer *offer = &work->job->offer;
    bool is_known = !sodium_is_zero(offer->network_target.bytes, sizeof(u256));
    return target_to_bits(is_known && u256_compare(&offer->network_target, &work->target) < 0
                              ? &offer->network_target
                              : &work->target);
}

static void push_job(const served_job *work, actions *out) {
    const job_texts texts = dataset_job_texts(work);
    const char *target = without_0x(texts.target);
    char bits[sizeof "1d00ffff"];
    snprintf(bits, sizeof bits, "%08" PRIx32, bits_of(work));
    if (work->has_new_prefix)
        stratum_push("mining.set_extranonce", json_pack("[s]", work->prefix), out);
    if (work->has_new_target)
        stratum_push("mining.set_target", json_pack("[s]", target), out);
    stratum_push("mining.notify",
                 json_pack("[ssssbIs]", work->id, without_0x(texts.header_hash),
                           without_0x(texts.seed), target, work->clean,
                           (json_int_t)work->job->offer.header.height, bits),
                 out);
}

const server_dialect kawpow_server = {
    .methods = stratum_methods,
    .prefix = PREFIX_AT_SUBSCRIBE,
    .min_free_bits = STRATUM_MIN_FREE_BITS,
    .read_call = stratum_read_dataset_call,
    .accept = accept_call,
    .refuse = stratum_refuse,
    .push_job = push_job,
};
