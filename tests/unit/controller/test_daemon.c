#include "tests/unit/support.h"

#include <stdlib.h>
#include <string.h>

#include "common/hex.h"
#include "common/memory.h"
#include "controller/stratum/block_template.h"
#include "tests/unit/controller/stage.h"

#define OK "{\"id\":%d,\"result\":{\"status\":\"OK\"}}"
#define HEADER                                                                                     \
    "{\"id\":%d,\"result\":{\"status\":\"OK\",\"block_header\":{\"hash\":\"%.64s\","               \
    "\"orphan_status\":%s}}}"
#define REFUSAL "{\"id\":%d,\"error\":{\"code\":%d,\"message\":\"no\"}}"

static void assert_hex(const json_t *entry, const char *key, const uint8_t *bytes, size_t size) {
    char text[2 * HEADER_CAPACITY + 1];
    assert_string_equal(hex_encode(bytes, size, text), vector_text(entry, key));
}

static void check_tree(const json_t *entry) {
    const json_t *list = json_object_get(entry, "hashes");
    size_t count = json_array_size(list), size = 0;
    uint8_t(*hashes)[32] = must_alloc(count, 32), branch[MAX_BRANCH][32];
    error err;
    for (size_t i = 0; i < count; i++)
        assert_true(
            hex_decode(json_string_value(json_array_get(list, i)), hashes[i], 32, &size, &err));
    size = block_branch((uint8_t *)(hashes + 1), count - 1, branch);
    block_root((uint8_t *)branch, size, hashes[0]);
    assert_hex(entry, "root", hashes[0], 32);
    free(hashes);
}

/* Damaged blocks must be refused or read within their bounds, which the sanitizers watch. */
static void check_block(const json_t *entry) {
    block_template *block = must_alloc(1, sizeof *block);
    size_t size = block->size = vector_bytes(entry, "block", block->bytes, MAX_TEMPLATE);
    error err;
    header blob;
    uint8_t id[32];
    assert_true(block_template_parse(block, &err));
    block_template_blob(block, NULL, &blob);
    assert_hex(entry, "hashing_blob", blob.bytes, blob.size);
    block_id(&blob, id);
    assert_hex(entry, "block_id", id, sizeof id);
    for (block->size = 0; block->size < size; block->size++)
        assert_false(block_template_parse(block, &err));
    for (size_t at = 0; at < size; at++) {
        block->bytes[at] ^= 0x80;
        if (block_template_parse(block, &err))
            block_template_blob(block, NULL, &blob);
        block->bytes[at] ^= 0x80;
    }
    free(block);
}

static void real_blocks_give_their_blobs_and_ids(void **state) {
    (void)state;
    vectors_each("cryptonight.json", "tree_roots", check_tree);
    vectors_each("cryptonight.json", "blocks", check_block);
}

/* A daemon that serves real blocks as its templates. */
typedef struct {
    stage *stage;
    stage_line *line;
    json_t *vectors;
} node;

static node open_node(void) {
    pool_config settings = stage_settings("cryptonote-daemon", "cn/0");
    settings.address = "WALLET";
    node n = {stage_open(&settings), .vectors = vectors_load("cryptonight.json")};
    n.line = stage_line_of(n.stage, 0, 0);
    assert_contains(n.line->sent, "{\"wallet_address\":\"WALLET\",\"reserve_size\":16}");
    return n;
}

static void close_node(node *n) {
    stage_free(n->stage);
    json_decref(n->vectors);
}

static const char *text_of(const node *n, size_t block, const char *key) {
    return vector_text(json_array_get(json_object_get(n->vectors, "blocks"), block), key);
}

/* The reserved bytes are the last of the extra field. `change` overrides members. */
static void serve(node *n, size_t block, const char *change) {
    block_template *parsed = must_alloc(1, sizeof *parsed);
    error err;
    assert_true(
        hex_decode(text_of(n, block, "block"), parsed->bytes, MAX_TEMPLATE, &parsed->size, &err) &&
        block_template_parse(parsed, &err));
    stage_say(
        n->stage, n->line,
        "{\"id\":1,\"result\":{\"status\":\"OK\",\"difficulty\":50,\"seed_hash\":\"\","
        "\"blocktemplate_blob\":\"%s\",\"blockhashing_blob\":\"%s\",\"reserved_offset\":%zu%s}}",
        text_of(n, block, "block"), text_of(n, block, "hashing_blob"),
        parsed->extra_end - RESERVED_SIZE, change);
    free(parsed);
}

static void a_submitted_block_is_the_one_whose_blob_was_hashed(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (size_t i = 0; i < 4; i++) {
        node n = open_node();
        serve(&n, i, "");
        header hashed, rebuilt;
        uint64_t roll = random_below(&seed, UINT32_MAX);
        assert_int_equal(job_bits(stage_newest_job(n.line)), 64);
        job_header(stage_newest_job(n.line), roll, &hashed);
        assert_memory_not_equal(hashed.bytes, stage_newest_job(n.line)->offer.header.bytes,
                                hashed.size);
        header_set_nonce(&hashed, random_next(&seed));
        connection_submit(n.line->caller,
                          &(submission){stage_newest_job(n.line), &hashed, .roll = roll}, NULL,
                          n.stage->now);

        json_t *request = json_loads(n.line->sent, 0, NULL);
        block_template *sent = must_alloc(1, sizeof *sent);
        error err;
        assert_true(
            hex_decode(json_string_value(json_array_get(json_object_get(request, "params"), 0)),
                       sent->bytes, MAX_TEMPLATE, &sent->size, &err) &&
            block_template_parse(sent, &err));
        block_template_blob(sent, NULL, &rebuilt);
        assert_memory_equal(rebuilt.bytes, hashed.bytes, sizeof hashed.bytes);

        uint8_t id[32];
        char text[65];
        block_id(&hashed, id);
        stage_say(n.stage, n.line, OK, FIRST_SUBMIT_REQUEST);
        assert_contains(n.line->sent, hex_encode(id, sizeof id, text));
        free(sent);
        json_decref(request);
        close_node(&n);
    }
}

static void a_block_counts_only_once_the_node_has_it_on_its_main_chain(void **state) {
    (void)state;
    const outcome verdicts[] = {OUTCOME_ACCEPTED, OUTCOME_STALE, OUTCOME_REJECTED,
                                OUTCOME_REJECTED};
    for (size_t i = 0; i < COUNT_OF(verdicts); i++) {
        node n = open_node();
        serve(&n, 0, "");
        stage_submit(n.stage, n.line, 1);
        stage_submit(n.stage, n.line, 2); /* a rival */
        assert_true(n.stage->verdicts == 1 && n.stage->verdict == OUTCOME_STALE);
        if (i < 3)
            stage_say(n.stage, n.line, OK, FIRST_SUBMIT_REQUEST);
        assert_int_equal(n.stage->verdicts, 1);
        if (i < 2)
            stage_say(n.stage, n.line, HEADER, FIRST_SUBMIT_REQUEST, "", i ? "true" : "false");
        else
            stage_say(n.stage, n.line, REFUSAL, FIRST_SUBMIT_REQUEST, -7);
        assert_true(n.stage->verdicts == 2 && n.stage->verdict == verdicts[i]);
        assert_contains(n.line->sent, "getblocktemplate");
        stage_submit(n.stage, n.line, 3);
        assert_contains(n.line->sent, i == 0 ? "getblocktemplate" : "submitblock");
        close_node(&n);
    }
}

static void the_template_is_renewed_for_a_new_tip_and_every_15_seconds(void **state) {
    (void)state;
    node n = open_node();
    serve(&n, 0, "");
    job *first = job_hold(stage_newest_job(n.line));
    for (int poll = 1; poll < 60; poll++) {
        stage_run(n.stage, 250 * MILLISECOND);
        assert_contains(n.line->sent, "getlastblockheader");
        stage_say(n.stage, n.line, HEADER, 2, text_of(&n, 0, "block") + 2 * BLOB_PARENT_AT,
                  "false");
    }
    stage_run(n.stage, 250 * MILLISECOND);
    assert_contains(n.line->sent, "getblocktemplate");
    serve(&n, 0, "");
    assert_non_null(first->connection);
    assert_memory_not_equal(first->offer.header.bytes, stage_newest_job(n.line)->offer.header.bytes,
                            TYPICAL_BLOB_SIZE);

    stage_run(n.stage, 250 * MILLISECOND);
    stage_say(n.stage, n.line, HEADER, 2, text_of(&n, 1, "block") + 2 * BLOB_PARENT_AT, "false");
    assert_contains(n.line->sent, "getblocktemplate");
    serve(&n, 1, "");
    assert_null(first->connection);
    job_release(first);
    close_node(&n);
}

static void a_node_that_cannot_be_mined_on_says_why(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {",\"seed_hash\":\"ab\"", "RandomX"},
        {",\"reserved_offset\":0", "outside the miner's extra"},
        {",\"reserved_offset\":18446744073709551615", "outside the miner's extra"},
        {",\"blockhashing_blob\":\"00\"", "does not follow from its block"},
        {",\"difficulty\":0", "not from 1 to"},
        {",\"difficulty_top64\":1", "not from 1 to"},
        {",\"status\":\"BUSY\"", "has no work: BUSY"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        node n = open_node();
        serve(&n, 0, cases[i][0]);
        assert_contains(connection_look(n.stage->pools.items[0].connections[0]).reason,
                        cases[i][1]);
        close_node(&n);
    }
}

static void a_node_that_falls_behind_loses_its_jobs(void **state) {
    (void)state;
    node n = open_node();
    stage_say(n.stage, n.line, REFUSAL, 1, -9);
    stage_run(n.stage, SECOND);
    assert_int_equal(n.line->sent_count, 2);
    serve(&n, 0, "");
    stage_run(n.stage, SECOND);
    stage_say(n.stage, n.line, REFUSAL, 2, -9);
    assert_null(n.line->caller);
    close_node(&n);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(real_blocks_give_their_blobs_and_ids),
        cmocka_unit_test(a_submitted_block_is_the_one_whose_blob_was_hashed),
        cmocka_unit_test(a_block_counts_only_once_the_node_has_it_on_its_main_chain),
        cmocka_unit_test(the_template_is_renewed_for_a_new_tip_and_every_15_seconds),
        cmocka_unit_test(a_node_that_cannot_be_mined_on_says_why),
        cmocka_unit_test(a_node_that_falls_behind_loses_its_jobs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
