#include "tests/unit/support.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/hex.h"
#include "common/memory.h"
#include "controller/model/target.h"
#include "controller/stratum/stratum.h"
#include "pow/decred.h"
#include "tests/unit/controller/stage.h"

#define DIFFICULTY "{\"method\":\"mining.set_difficulty\",\"params\":[%.17g]}"
#define REFUSAL "{\"id\":%u,\"result\":null,\"error\":[%d,\"%s\",null]}"

typedef struct {
    stage *stage;
    stage_line *line;
} scene;

static scene open_scene(const pool_config *settings) {
    stage *s = stage_open(settings);
    return (scene){s, stage_line_of(s, 0, 0)};
}

static scene open_bitcoin(void) {
    pool_config settings = stage_settings("bitcoin", "tribus");
    scene at = open_scene(&settings);
    stage_log_in(at.stage, at.line, "aabbccdd", 4);
    stage_bitcoin_job(at.stage, at.line, 1, 1, true);
    return at;
}

static void assert_target(const u256 *target, const char *expected) {
    char text[U256_TEXT_SIZE];
    assert_string_equal(u256_format(target, text), expected);
}

static void submit(scene *at, const job *j, const header *hdr, uint64_t roll, u256 score) {
    connection_submit(at->line->caller,
                      &(submission){j, hdr, NULL, &(checked){.score = score}, roll}, NULL,
                      at->stage->now);
}

/* Returns the request's number, or 0 when nothing was sent. */
static unsigned submit_score(scene *at, const job *j, u256 score) {
    unsigned before = at->line->sent_count;
    submit(at, j, &j->offer.header, 0, score);
    const char *id = strstr(at->line->sent, "\"id\":") + strlen("\"id\":");
    return at->line->sent_count > before ? (unsigned)strtoul(id, NULL, 10) : 0;
}

static void say_json(scene *at, const char *format, const json_t *value) {
    char *text = json_dumps(value, JSON_COMPACT);
    stage_say(at->stage, at->line, "{%s%s}", format, text);
    free(text);
}

static void assert_params(const scene *at, const json_t *expected) {
    json_t *sent = json_loads(at->line->sent, 0, NULL);
    if (!json_equal(json_object_get(sent, "params"), expected))
        fail_msg("it sent %s", at->line->sent);
    json_decref(sent);
}

static coin_network network_of(const json_t *entry) {
    const char *name = json_string_value(json_object_get(entry, "network"));
    return !name || *name == 'm' ? NETWORK_MAIN : *name == 't' ? NETWORK_TEST : NETWORK_SIM;
}

/* The vectors' miners rolled the time too, which the farm has no need of. */
static header search_for(const job *j, uint64_t roll, const json_t *entry, size_t time_at) {
    header wanted = j->offer.header;
    assert_int_equal(vector_bytes(entry, "header", wanted.bytes, HEADER_CAPACITY), wanted.size);
    header hdr;
    job_header(j, roll, &hdr);
    header_set_nonce(&hdr, header_get_nonce(&wanted));
    if (memcmp(hdr.bytes + time_at, wanted.bytes + time_at, 4) != 0) {
        assert_string_not_equal(
            json_string_value(json_array_get(json_object_get(entry, "notify"), 7)),
            json_string_value(json_array_get(json_object_get(entry, "submit"), 3)));
        memcpy(hdr.bytes + time_at, wanted.bytes + time_at, 4);
    }
    assert_memory_equal(hdr.bytes, wanted.bytes, wanted.size);
    return hdr;
}

static void check_exchange(const json_t *entry) {
    const char *dialect_name = json_string_value(json_object_get(entry, "dialect"));
    const char *hash = vector_text(entry, "algorithm");
    const json_t *expected = json_object_get(entry, "submit");
    pool_config settings = stage_settings("bitcoin", "tribus");
    if (dialect_name)
        settings =
            stage_settings(strcmp(dialect_name, "yiimp") == 0 ? "decred-legacy" : "dcrpool", hash);
    settings.network = network_of(entry);
    settings.user = (char *)json_string_value(json_array_get(expected, 0));
    scene at = open_scene(&settings);
    stage_log_in(at.stage, at.line, vector_text(entry, "extranonce1"),
                 (unsigned)vector_number(json_object_get(entry, "extranonce2_size")));
    stage_say(at.stage, at.line, DIFFICULTY,
              json_number_value(json_object_get(entry, "difficulty")));
    say_json(&at, "\"method\":\"mining.notify\",\"params\":", json_object_get(entry, "notify"));
    const job *j = stage_newest_job(at.line);
    assert_non_null(j);
    assert_target(&j->offer.target, vector_text(entry, "share_target"));

    uint64_t roll =
        dialect_name ? 0 : strtoull(json_string_value(json_array_get(expected, 2)), NULL, 16);
    header hdr = search_for(j, roll, entry, dialect_name ? DECRED_TIME_AT : 68);
    checked out = {0};
    if (strcmp(hash, "sha256d") != 0) {
        j->algorithm->verify(j->algorithm, hdr.bytes, hdr.size, NULL, NULL, &out);
        assert_target(&out.score, vector_text(entry, "hash_display"));
    }
    submit(&at, j, &hdr, roll, out.score);
    assert_params(&at, expected);
    stage_free(at.stage);
}

static void jobs_become_the_vectors_headers_and_headers_their_submits(void **state) {
    (void)state;
    vectors_each("decred.json", "stratum", check_exchange);
    vectors_each("tribus.json", "stratum", check_exchange);
}

static scene open_dcrpool(const char *agent, coin_network network, double difficulty) {
    pool_config settings = stage_settings("dcrpool", "blake3-decred");
    settings.user_agent = (char *)agent;
    settings.network = network;
    scene at = open_scene(&settings);
    stage_log_in(at.stage, at.line, "aabbccdd", 4);
    stage_say(at.stage, at.line, DIFFICULTY, difficulty);
    stage_dcrpool_job(at.stage, at.line, 1, 1, true);
    return at;
}

static void check_difficulty(const json_t *entry) {
    double difficulty = json_number_value(json_object_get(entry, "difficulty"));
    u256 target = stratum_bitcoin_difficulty(NULL, difficulty).target;
    if (json_object_get(entry, "network")) {
        scene at = open_dcrpool("other/1.0.0", network_of(entry), difficulty);
        target = stage_newest_job(at.line)->offer.target;
        stage_free(at.stage);
    }
    assert_target(&target, vector_text(entry, "target"));
}

static void difficulties_become_the_vectors_targets(void **state) {
    (void)state;
    vectors_each("decred.json", "difficulty", check_difficulty);
    vectors_each("tribus.json", "difficulty", check_difficulty);
    u256 easiest = u256_max();
    assert_memory_equal(stratum_bitcoin_difficulty(NULL, 1e-300).target.bytes, easiest.bytes, 32);
    assert_memory_equal(stratum_bitcoin_difficulty(NULL, 1e300).target.bytes, (u256){0}.bytes, 32);
}

static void check_getwork(const json_t *entry) {
    pool_config settings = stage_settings("getwork", vector_text(entry, "algorithm"));
    scene at = open_scene(&settings);
    say_json(&at, "\"id\":1,\"result\":", json_object_get(entry, "result"));
    const job *j = stage_newest_job(at.line);
    assert_target(&j->offer.target, vector_text(entry, "target"));
    header solved = j->offer.header;
    vector_bytes(entry, "submit", solved.bytes, HEADER_CAPACITY);
    assert_memory_equal(solved.bytes, j->offer.header.bytes, DECRED_TIME_AT);
    assert_memory_equal(solved.bytes + 176, j->offer.header.bytes + 176, 4);
    checked out;
    char digest[U256_TEXT_SIZE];
    j->algorithm->verify(j->algorithm, solved.bytes, solved.size, NULL, NULL, &out);
    assert_string_equal(hex_encode(out.digest, 32, digest), vector_text(entry, "hash"));
    submit(&at, j, &solved, 0, out.score);
    assert_contains(at.line->sent, vector_text(entry, "submit"));
    assert_int_equal(submit_score(&at, j, out.score), 0); /* a rival to its own block */
    assert_int_equal(at.stage->verdict, OUTCOME_STALE);
    stage_free(at.stage);

    settings.algorithm = &decred_algorithms[settings.algorithm == decred_algorithms];
    at = open_scene(&settings);
    const connection *conn = at.line->caller;
    say_json(&at, "\"id\":1,\"result\":", json_object_get(entry, "result"));
    assert_contains(connection_look(conn).reason, vector_text(entry, "algorithm"));
    stage_free(at.stage);
}

static void getwork_follows_the_vectors_and_knows_the_chains_hash(void **state) {
    (void)state;
    vectors_each("decred.json", "getwork", check_getwork);
}

static void dcrpools_rounded_difficulty_is_made_exact_by_one_refusal(void **state) {
    (void)state;
    for (int seconds = 2; seconds <= 60; seconds++) {
        double hashes = 5e9 * seconds;
        scene at = open_dcrpool("decred-gominer/2.1.0", NETWORK_MAIN, floor(ldexp(hashes, -32)));
        const job *j = stage_newest_job(at.line);
        stage_run(at.stage, SECOND);
        stage_say(at.stage, at.line, REFUSAL, submit_score(&at, j, j->offer.target), 23, "");
        assert_int_equal(at.stage->pools.items[0].reputation->rejections, 0);
        stage_dcrpool_job(at.stage, at.line, 1, 2, false);
        assert_true(fabs(target_difficulty(&stage_newest_job(at.line)->offer.target) / hashes - 1) <
                    1e-12);
        stage_free(at.stage);
    }
}

/* dcrpool would hold this agent to 1.16. */
static void a_server_that_means_its_difficulty_gets_every_share(void **state) {
    (void)state;
    scene at = open_dcrpool("decred-gominer/2.1.0+rookery", NETWORK_MAIN, 1);
    const u256 barely = target_of_difficulty((UINT64_C(1) << 32) + 1);
    for (unsigned id = 2; id < 5; id++) {
        const job *j = stage_newest_job(at.line);
        assert_true(u256_compare(&barely, &j->offer.target) <= 0);
        stage_run(at.stage, SECOND);
        unsigned request = submit_score(&at, j, barely);
        assert_int_not_equal(request, 0);
        stage_say(at.stage, at.line, REFUSAL, request, 20, "internal error");
        stage_dcrpool_job(at.stage, at.line, 1, id, false);
    }
    stage_free(at.stage);
}

static void one_refusal_settles_a_rounded_difficulty_that_fits_no_rule(void **state) {
    (void)state;
    scene at = open_dcrpool("other/1.0.0", NETWORK_SIM, 17);
    const job *j = stage_newest_job(at.line);
    stage_run(at.stage, SECOND);
    unsigned id = submit_score(&at, j, target_of_difficulty(35));
    stage_say(at.stage, at.line, REFUSAL, id, 23, "not less than its corresponding pool target");
    assert_int_equal(submit_score(&at, j, target_of_difficulty(35)), 0);
    assert_int_equal(at.stage->verdict, OUTCOME_LOCAL);
    assert_int_not_equal(submit_score(&at, j, target_of_difficulty(37)), 0);
    stage_free(at.stage);
}

/* The pool's bucket holds five requests, and gains five a second. */
static void dcrpool_never_gets_more_requests_than_it_allows(void **state) {
    (void)state;
    scene at = open_dcrpool("decred-gominer/2.1.0", NETWORK_MAIN, 17);
    uint64_t seed = 1;
    double bucket = 3;
    uint64_t submitted = 0;
    unsigned seen = at.line->sent_count;
    unsigned answered = FIRST_SUBMIT_REQUEST;
    for (int step = 0; step < 6000; step++) {
        uint64_t burst = step % 300 == 0 ? 8 + random_below(&seed, 5) : 0;
        for (uint64_t i = 0; i < burst; i++)
            submit_score(&at, stage_newest_job(at.line), (u256){0});
        submitted += burst;
        stage_run(at.stage, 10 * MILLISECOND);
        bucket = MIN(bucket + 0.05, 5) - (at.line->sent_count - seen);
        assert_true(bucket >= 0);
        for (; seen < at.line->sent_count; seen++) {
            if (strstr(at.line->sent, "mining.submit"))
                stage_say(at.stage, at.line, "{\"id\":%u,\"result\":true}", answered++);
        }
    }
    assert_int_equal(answered - FIRST_SUBMIT_REQUEST, submitted);
    assert_int_equal(at.stage->verdict, OUTCOME_ACCEPTED);

    unsigned before = at.stage->verdicts;
    for (int i = 0; i < 2 * MAX_PACED_SHARES; i++)
        submit_score(&at, stage_newest_job(at.line), (u256){0});
    assert_int_equal(at.stage->verdict, OUTCOME_LOCAL);
    stage_dcrpool_job(at.stage, at.line, 2, 2, true);
    assert_int_equal(at.stage->verdict, OUTCOME_STALE);
    assert_true(at.stage->verdicts - before >= 2 * MAX_PACED_SHARES - 4);
    assert_non_null(at.line->caller);
    stage_free(at.stage);
}

static void dcrpool_gets_no_reply_and_only_a_harmless_keepalive(void **state) {
    (void)state;
    scene at = open_dcrpool("cpuminer/1.0.0", NETWORK_SIM, 37500);
    stage_say(at.stage, at.line, "{\"id\":7,\"method\":\"mining.ping\",\"params\":[]}");
    assert_contains(at.line->sent, "mining.authorize");
    stage_run(at.stage, 25 * SECOND);
    assert_contains(at.line->sent, "mining.extranonce.subscribe");
    stage_free(at.stage);
}

static void a_share_is_judged_by_its_own_job_until_the_pool_shows_otherwise(void **state) {
    (void)state;
    scene at = open_bitcoin();
    const job *easy = stage_newest_job(at.line);
    u256 score = easy->offer.target;
    stage_say(at.stage, at.line, DIFFICULTY, 64.0);
    assert_memory_equal(&stage_newest_job(at.line)->offer.target, &score, sizeof score);
    stage_bitcoin_job(at.stage, at.line, 1, 2, false);
    assert_true(u256_compare(&stage_newest_job(at.line)->offer.target, &score) < 0);

    unsigned ids[MAX_AWAITED_VERDICTS];
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        assert_int_not_equal(ids[i] = submit_score(&at, easy, score), 0);
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        stage_say(at.stage, at.line, REFUSAL, ids[i], 26, "Low difficulty share");
    assert_int_equal(at.stage->faults.kinds[FAULT_POOL_SUSPENDED].total, 0);
    assert_int_equal(submit_score(&at, easy, score), 0);
    assert_int_equal(at.stage->verdict, OUTCOME_LOCAL);
    assert_int_not_equal(submit_score(&at, easy, stage_newest_job(at.line)->offer.target), 0);
    stage_free(at.stage);
}

static void assert_difficulty(const scene *at, double difficulty) {
    assert_memory_equal(&stage_newest_job(at->line)->offer.target,
                        stratum_bitcoin_difficulty(NULL, difficulty).target.bytes, sizeof(u256));
}

static void a_pool_that_judges_by_its_newest_difficulty_gets_easier_shares_at_once(void **state) {
    (void)state;
    scene at = open_bitcoin();
    const job *first = stage_newest_job(at.line);
    stage_say(at.stage, at.line, DIFFICULTY, 0.5);
    assert_difficulty(&at, 1);

    stage_say(at.stage, at.line, DIFFICULTY, 64.0);
    stage_say(at.stage, at.line, REFUSAL, submit_score(&at, first, first->offer.target), 26, "Low");
    stage_bitcoin_job(at.stage, at.line, 1, 2, true);
    const job *hard = stage_newest_job(at.line);
    stage_say(at.stage, at.line, DIFFICULTY, 128.0);
    assert_ptr_equal(stage_newest_job(at.line), hard);
    stage_say(at.stage, at.line, DIFFICULTY, 16.0);
    assert_difficulty(&at, 16);
    assert_non_null(hard->connection);
    assert_memory_equal(stage_newest_job(at.line)->offer.header.bytes, hard->offer.header.bytes,
                        80);
    assert_int_not_equal(
        submit_score(&at, stage_newest_job(at.line), stage_newest_job(at.line)->offer.target), 0);
    assert_contains(at.line->sent, "\"wallet\",\"2\",");

    stage_say(at.stage, at.line, "{\"method\":\"mining.set_extranonce\",\"params\":[\"01\",2]}");
    stage_say(at.stage, at.line, DIFFICULTY, 8.0);
    assert_difficulty(&at, 16); /* the new extranonce is not this job's */
    stage_free(at.stage);
}

static void verdicts_are_read_in_every_shape(void **state) {
    (void)state;
    static const struct {
        const char *members;
        outcome verdict;
    } cases[] = {
        {"\"result\":true", OUTCOME_ACCEPTED},
        {"\"result\":false,\"error\":null", OUTCOME_REJECTED},
        {"\"result\":false,\"error\":[21,\"Invalid job id\",null]", OUTCOME_STALE},
        {"\"result\":null,\"error\":[22,\"duplicate share\"]", OUTCOME_REJECTED},
        {"\"error\":{\"code\":21,\"message\":\"?\",\"data\":null}", OUTCOME_STALE},
        {"\"error\":[20,\"fetchJob: no job found for id 1\",null]", OUTCOME_STALE},
        {"\"result\":[],\"error\":true", OUTCOME_REJECTED},
    };
    scene at = open_bitcoin();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        stage_say(at.stage, at.line, "{%s,\"id\":%u}", cases[i].members,
                  submit_score(&at, stage_newest_job(at.line), (u256){0}));
        assert_int_equal(at.stage->verdicts, i + 1);
        assert_int_equal(at.stage->verdict, cases[i].verdict);
    }
    stage_say(at.stage, at.line, REFUSAL, submit_score(&at, stage_newest_job(at.line), (u256){0}),
              24, "unauthorized worker");
    assert_null(at.line->caller);
    stage_free(at.stage);
}

static void the_pools_calls_are_answered(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"client.get_version", "{\"id\":16,\"result\":\"test\",\"error\":null}"},
        {"client.show_message", "{\"id\":16,\"result\":true,\"error\":null}"},
        {"mining.ping", "{\"id\":16,\"result\":\"pong\",\"error\":null}"},
        {"client.get_stats", "{\"id\":16,\"result\":null,\"error\":[20,\"Unknown method\",null]}"},
    };
    scene at = open_bitcoin();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        unsigned before = at.line->sent_count;
        stage_say(at.stage, at.line, "{\"id\":null,\"method\":\"%s\"}", cases[i][0]);
        stage_say(at.stage, at.line, "{\"id\":16,\"method\":\"%s\",\"params\":[\"a\"]}",
                  cases[i][0]);
        assert_int_equal(at.line->sent_count, before + 1);
        assert_string_equal(at.line->sent, cases[i][1]);
    }
    assert_int_equal(at.stage->faults.kinds[FAULT_POOL_MALFORMED].total, 0);
    stage_free(at.stage);
}

static void a_job_that_comes_before_the_login_waits_for_it(void **state) {
    (void)state;
    pool_config settings = stage_settings("bitcoin", "tribus");
    scene at = open_scene(&settings);
    stage_say(at.stage, at.line, DIFFICULTY, 2.0);
    stage_bitcoin_job(at.stage, at.line, 1, 1, true);
    stage_say(at.stage, at.line, DIFFICULTY, 8.0);
    assert_null(stage_newest_job(at.line));
    stage_log_in(at.stage, at.line, "aa", 8);
    assert_memory_equal(&stage_newest_job(at.line)->offer.target,
                        stratum_bitcoin_difficulty(NULL, 2).target.bytes, sizeof(u256));
    stage_free(at.stage);
}

static bool is_ended_by(scene *at, unsigned block, unsigned id, bool clean) {
    job *earlier = job_hold(stage_newest_job(at->line));
    stage_bitcoin_job(at->stage, at->line, block, id, clean);
    bool ended = !earlier->connection;
    job_release(earlier);
    return ended;
}

static void a_job_ends_earlier_ones_only_when_the_pool_would_refuse_them(void **state) {
    (void)state;
    scene at = open_bitcoin();
    assert_false(is_ended_by(&at, 1, 1, false));
    assert_false(is_ended_by(&at, 1, 2, false));
    assert_true(is_ended_by(&at, 1, 3, true));
    assert_true(is_ended_by(&at, 2, 4, false));

    stage_say(at.stage, at.line, "{\"method\":\"mining.set_extranonce\",\"params\":[\"01\",2]}");
    submit_score(&at, stage_newest_job(at.line), (u256){0});
    assert_contains(at.line->sent, "\"4\",\"00000000\",");
    assert_true(is_ended_by(&at, 2, 4, false));
    submit_score(&at, stage_newest_job(at.line), (u256){0});
    assert_contains(at.line->sent, "\"4\",\"0000\",");
    stage_free(at.stage);
}

static void new_work_under_any_live_jobs_id_ends_the_earlier_jobs(void **state) {
    (void)state;
    for (unsigned between = 0; between <= MAX_LIVE_JOBS; between++) {
        scene at = open_bitcoin();
        for (unsigned i = 0; i < between; i++)
            assert_false(is_ended_by(&at, 1, 2 + i, false));
        job *earlier = job_hold(stage_newest_job(at.line));
        stage_say(at.stage, at.line,
                  "{\"method\":\"mining.notify\",\"params\":[\"1\",\"%064x\",\"ff\",\"02\",[],"
                  "\"00000006\",\"1c073cc2\",\"00000000\",false]}",
                  1);
        assert_int_equal(!earlier->connection, between < MAX_LIVE_JOBS);
        job_release(earlier);
        stage_free(at.stage);
    }
    scene at = open_bitcoin();
    assert_false(is_ended_by(&at, 1, 2, false));
    assert_false(is_ended_by(&at, 1, 1, false)); /* the same work again */
    stage_free(at.stage);
}

static void a_pool_that_hangs_up_on_the_extranonce_query_is_not_asked_again(void **state) {
    (void)state;
    pool_config settings = stage_settings("bitcoin", "tribus");
    settings.extranonce_subscribe = true;
    scene at = open_scene(&settings);
    const duration lasts[] = {10 * SECOND, 0, 0, 0};
    for (size_t i = 0; i < COUNT_OF(lasts); i++) {
        stage_log_in(at.stage, at.line, "aa", 4);
        assert_contains(at.line->sent, i < 2 ? "extranonce.subscribe" : "mining.authorize");
        stage_run(at.stage, lasts[i]);
        connection_lost(at.line->caller, "gone", at.stage->now);
        stage_run(at.stage, MAX_BACK_OFF);
        at.line = stage_line_of(at.stage, 0, 0);
    }
    stage_free(at.stage);
}

static bool asks(scene *at, double difficulty) {
    unsigned before = at->line->sent_count;
    connection_ask_difficulty(at->line->caller, ldexp(difficulty, 32), at->stage->now);
    return at->line->sent_count > before && strstr(at->line->sent, "mining.suggest_difficulty");
}

static void a_higher_difficulty_is_asked_for_once_and_not_of_a_pool_that_hangs_up(void **state) {
    (void)state;
    scene at = open_bitcoin();
    assert_true(asks(&at, 8));
    assert_contains(at.line->sent, "[7.99");
    assert_false(asks(&at, 9));
    connection_lost(at.line->caller, "gone", at.stage->now);
    stage_run(at.stage, SECOND);
    stage_log_in(at.stage, at.line, "aabbccdd", 4);
    stage_bitcoin_job(at.stage, at.line, 1, 1, true);
    assert_false(asks(&at, 64));
    stage_free(at.stage);

    at = open_dcrpool("decred-gominer/2.1.0", NETWORK_MAIN, 1);
    assert_false(asks(&at, 64));
    stage_free(at.stage);
}

static void a_difficulty_is_suggested_after_the_login(void **state) {
    (void)state;
    pool_config settings = stage_settings("bitcoin", "tribus");
    settings.suggested_difficulty = 0.25;
    scene at = open_scene(&settings);
    stage_log_in(at.stage, at.line, "aa", 4);
    assert_contains(at.line->sent, "\"mining.suggest_difficulty\",\"params\":[0.25]");
    stage_free(at.stage);
}

static void a_redirect_is_followed_to_the_same_or_a_listed_host_alone(void **state) {
    (void)state;
    static const struct {
        const char *params, *host;
        unsigned port, seconds;
    } cases[] = {
        {"[]", "pool.example", 3333, 1},
        {"[\"POOL.example\",\"4444\",7]", "pool.example", 4444, 7},
        {"[\"eu.pool.example\",5555,99999]", "eu.pool.example", 5555, 60},
        {.params = "[\"thief.example\",3333,0]"},
        {.params = "[\"pool.example.thief.example\"]"},
    };
    pool_config settings = stage_settings("bitcoin", "tribus");
    settings.url.scheme = SCHEME_TLS;
    settings.redirect_hosts[settings.redirect_host_count++] = "eu.pool.example";
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        scene at = open_scene(&settings);
        stage_log_in(at.stage, stage_line_of(at.stage, 1, 0), "aa", 4);
        stage_say(at.stage, at.line, "{\"method\":\"client.reconnect\",\"params\":%s}",
                  cases[i].params);
        unsigned waited = 0;
        for (; !stage_line_of(at.stage, 0, 0); waited++)
            stage_run(at.stage, SECOND);
        assert_int_equal(waited, cases[i].seconds);
        assert_int_equal(at.stage->dials, STAGE_POOLS + (cases[i].host != NULL));
        assert_int_equal(at.stage->faults.kinds[FAULT_POOL_REDIRECT_REFUSED].total, !cases[i].host);
        at.line = stage_line_of(at.stage, 0, 0);
        assert_int_equal(at.line->url.scheme, SCHEME_TLS);
        assert_string_equal(at.line->url.server.host,
                            cases[i].host ? cases[i].host : "pool.example");
        assert_int_equal(at.line->url.server.port, cases[i].host ? cases[i].port : 3333);

        connection_lost(at.line->caller, "gone", at.stage->now);
        stage_run(at.stage, MAX_BACK_OFF);
        assert_int_equal(stage_line_of(at.stage, 0, 0)->url.server.port, 3333);
        stage_free(at.stage);
    }
}

static void check_damage(const json_t *entry) {
    static const char *const protocols[][2] = {
        {"bitcoin", "tribus"}, {"dcrpool", "blake3"}, {"decred-legacy", "blake256"}};
    json_t *wrong = json_pack("[n i s s s [] [i] {}]", -1, "", "abc", "00", 1);
    for (size_t i = 0; i < COUNT_OF(protocols); i++) {
        pool_config settings = stage_settings(protocols[i][0], protocols[i][1]);
        scene at = open_scene(&settings);
        stage_log_in(at.stage, at.line, vector_text(entry, "extranonce1"), 4);
        for (size_t k = 0; k < 9 * json_array_size(wrong); k++) {
            json_t *params = json_copy(json_object_get(entry, "notify"));
            json_array_set(params, k % 9, json_array_get(wrong, k / 9));
            say_json(&at, "\"method\":\"mining.notify\",\"params\":", params);
            json_decref(params);
            assert_true(!stage_newest_job(at.line) ||
                        header_is_sound(&stage_newest_job(at.line)->offer.header));
        }
        assert_true(at.stage->faults.kinds[FAULT_POOL_MALFORMED].total >=
                    3 * json_array_size(wrong));
        stage_free(at.stage);
    }
    json_decref(wrong);
}

static void a_damaged_job_is_skipped(void **state) {
    (void)state;
    vectors_each("decred.json", "stratum", check_damage);
    vectors_each("tribus.json", "stratum", check_damage);
}

static void the_status_names_the_protocol_that_a_job_fits(void **state) {
    (void)state;
    pool_config settings = stage_settings("decred-legacy", "blake3-decred");
    scene at = open_scene(&settings);
    stage_log_in(at.stage, at.line, "aabbccdd", 4);
    stage_dcrpool_job(at.stage, at.line, 1, 1, true);
    assert_contains(connection_look(at.line->caller).reason, "may speak the protocol dcrpool");
    stage_free(at.stage);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(jobs_become_the_vectors_headers_and_headers_their_submits),
        cmocka_unit_test(difficulties_become_the_vectors_targets),
        cmocka_unit_test(getwork_follows_the_vectors_and_knows_the_chains_hash),
        cmocka_unit_test(dcrpools_rounded_difficulty_is_made_exact_by_one_refusal),
        cmocka_unit_test(a_server_that_means_its_difficulty_gets_every_share),
        cmocka_unit_test(one_refusal_settles_a_rounded_difficulty_that_fits_no_rule),
        cmocka_unit_test(dcrpool_never_gets_more_requests_than_it_allows),
        cmocka_unit_test(dcrpool_gets_no_reply_and_only_a_harmless_keepalive),
        cmocka_unit_test(a_share_is_judged_by_its_own_job_until_the_pool_shows_otherwise),
        cmocka_unit_test(a_pool_that_judges_by_its_newest_difficulty_gets_easier_shares_at_once),
        cmocka_unit_test(verdicts_are_read_in_every_shape),
        cmocka_unit_test(the_pools_calls_are_answered),
        cmocka_unit_test(a_job_that_comes_before_the_login_waits_for_it),
        cmocka_unit_test(a_job_ends_earlier_ones_only_when_the_pool_would_refuse_them),
        cmocka_unit_test(new_work_under_any_live_jobs_id_ends_the_earlier_jobs),
        cmocka_unit_test(a_pool_that_hangs_up_on_the_extranonce_query_is_not_asked_again),
        cmocka_unit_test(a_higher_difficulty_is_asked_for_once_and_not_of_a_pool_that_hangs_up),
        cmocka_unit_test(a_difficulty_is_suggested_after_the_login),
        cmocka_unit_test(a_redirect_is_followed_to_the_same_or_a_listed_host_alone),
        cmocka_unit_test(a_damaged_job_is_skipped),
        cmocka_unit_test(the_status_names_the_protocol_that_a_job_fits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
