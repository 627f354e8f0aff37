#include "tests/unit/support.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/memory.h"
#include "controller/model/target.h"
#include "controller/stratum/login_session.h"
#include "pow/words.h"
#include "tests/unit/controller/stage.h"

#define LOGIN "{\"id\":1,\"error\":null,\"result\":{\"id\":\"token\",\"extensions\":[%s]}}"
#define REFUSAL "{\"id\":%d,\"error\":{\"code\":-1,\"message\":\"%s\"}}"
#define JOB "{\"method\":\"job\",\"params\":{\"job_id\":\"j\",\"blob\":\"%0*d\",%s}}"
#define EASY "ffffffff"

static stage *open_stage(const char *extensions, stage_line **line) {
    pool_config settings = stage_settings("cryptonote", "cn/half");
    stage *s = stage_open(&settings);
    *line = stage_line_of(s, 0, 0);
    assert_contains((*line)->sent, "\"login\":\"wallet\",\"pass\":\"x\",\"agent\":\"test\","
                                   "\"algo\":[\"cn/half\"]");
    if (extensions)
        stage_say(s, *line, LOGIN, extensions);
    return s;
}

static const char *reason_of(const stage *s) {
    return connection_look(s->pools.items[0].connections[0]).reason;
}

static void a_target_of_either_length_is_never_easier_than_the_pools(void **state) {
    (void)state;
    stage_line *line;
    stage *s = open_stage("", &line);
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        bool is_long = round % 2;
        uint64_t most = is_long ? UINT64_MAX : UINT32_MAX;
        uint64_t difficulty = 1 + random_below(&seed, most >> random_below(&seed, 32));
        char text[17];
        snprintf(text, sizeof text, "%016" PRIx64, __builtin_bswap64(most / difficulty));
        text[is_long ? 16 : 8] = '\0';
        stage_cryptonote_job(s, line, 1, 1, 0, text);
        u256 exact = target_of_difficulty(difficulty);
        assert_true(u256_compare(&stage_newest_job(line)->offer.target, &exact) <= 0);
        assert_int_equal(load_be64(stage_newest_job(line)->offer.target.bytes) + 1,
                         UINT64_MAX / (is_long ? difficulty : most / (most / difficulty)));
    }
    stage_free(s);
}

static void a_job_ends_earlier_ones_only_when_the_pool_would_refuse_them(void **state) {
    (void)state;
    static const struct {
        unsigned block, id, top_byte;
        bool ends_earlier;
    } jobs[] = {{1, 0, 0, false}, {1, 1, 0, false}, {1, 2, 0, false}, {2, 3, 0, true},
                {2, 4, 7, true},  {2, 6, 7, false}, {2, 8, 0, true}};
    stage_line *line;
    stage *s = open_stage("", &line);
    stage_cryptonote_job(s, line, 1, 0, 0, EASY);
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        job *earlier = job_hold(stage_newest_job(line));
        stage_cryptonote_job(s, line, jobs[i].block, jobs[i].id, jobs[i].top_byte, EASY);
        assert_int_equal(earlier->connection == NULL, jobs[i].ends_earlier);
        job_release(earlier);
    }
    assert_int_equal(job_bits(stage_newest_job(line)), 24); /* also now that the pool's byte is 0 */
    stage_free(s);
}

static void a_share_has_the_pools_byte_and_names_the_algorithm_if_asked(void **state) {
    (void)state;
    static const struct {
        const char *extensions;
        unsigned top_byte;
        const char *sent;
    } cases[] = {
        {"", 0, "{\"id\":\"token\",\"job_id\":\"5\",\"nonce\":\"04030201\",\"result\":\"00"},
        {"", 0xab, "\"nonce\":\"040302ab\""},
        {"\"nicehash\",\"algo\"", 0, "\"nonce\":\"04030200\",\"algo\":\"cn/half\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        stage_line *line;
        stage *s = open_stage(cases[i].extensions, &line);
        stage_cryptonote_job(s, line, 1, 5, cases[i].top_byte, EASY);
        assert_int_equal(stage_newest_job(line)->offer.nonce_base, cases[i].top_byte << 24);
        stage_submit(s, line, 0x01020304);
        assert_contains(line->sent, cases[i].sent);
        stage_say(s, line, "{\"id\":16,\"error\":null,\"result\":{\"status\":\"OK\"}}");
        assert_true(s->verdicts == 1 && s->verdict == OUTCOME_ACCEPTED);
        stage_free(s);
    }
}

static void the_pools_words_decide_what_follows_a_refusal(void **state) {
    (void)state;
    static const struct {
        const char *words;
        outcome verdict;
        const char *reason; /* for hanging up */
    } cases[] = {
        {"Invalid job id", OUTCOME_STALE, NULL},
        {"Block expired", OUTCOME_STALE, NULL},
        {"Block outdated", OUTCOME_STALE, NULL},
        {"Low difficulty share", OUTCOME_REJECTED, NULL},
        {"Rejected share: invalid result", OUTCOME_REJECTED, NULL},
        {"Duplicate share1", OUTCOME_REJECTED, NULL},
        {"Throttled down share submission", OUTCOME_REJECTED, NULL},
        {"Unauthenticated", OUTCOME_REJECTED, "forgotten the login"},
        {"Bad gateway", OUTCOME_REJECTED, "no work yet"},
        {"Incorrect algorithm", OUTCOME_REJECTED, "check algorithm"},
        {"Invalid nonce; is miner not compatible with NiceHash?", OUTCOME_REJECTED, "top byte"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        stage_line *line;
        stage *s = open_stage("", &line);
        stage_cryptonote_job(s, line, 1, 1, 0, EASY);
        stage_submit(s, line, 1);
        stage_say(s, line, REFUSAL, FIRST_SUBMIT_REQUEST, cases[i].words);
        assert_true(s->verdicts == 1 && s->verdict == cases[i].verdict);
        assert_int_equal(line->caller == NULL, cases[i].reason != NULL);
        if (cases[i].reason) {
            assert_contains(reason_of(s), cases[i].reason);
            stage_run(s, SECOND);
            stage_cryptonote_job(s, line, 1, 1, 0, EASY);
            assert_int_equal(job_bits(stage_newest_job(line)),
                             strstr(cases[i].words, "Nice") ? 24 : 32);
        }
        stage_free(s);
    }
}

static void a_refused_login_says_why_and_a_ban_is_sat_out(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"Invalid address used for login", "check user and password"},
        {"No block template yet. Please wait.", "no work yet"},
        {"Algorithm negotiation failed", "check algorithm"},
        {"IP Address currently banned", "banned this host"},
        {"New connections from this IP address are suspended", "banned this host"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        stage_line *line;
        stage *s = open_stage(NULL, &line);
        stage_say(s, line, REFUSAL, 1, cases[i][0]);
        assert_contains(reason_of(s), cases[i][1]);
        stage_run(s, BAN_WAIT - SECOND);
        assert_int_equal(stage_line_of(s, 0, 0) == NULL, strstr(cases[i][1], "banned") != NULL);
        stage_run(s, SECOND);
        assert_non_null(stage_line_of(s, 0, 0));
        stage_free(s);
    }
}

static void keepalives_go_only_to_a_pool_that_offers_them(void **state) {
    (void)state;
    for (int offered = 0; offered < 2; offered++) {
        stage_line *line;
        stage *s = open_stage(offered ? "\"keepalive\"" : "", &line);
        stage_run(s, 30 * SECOND);
        assert_contains(line->sent,
                        offered ? "\"keepalived\",\"params\":{\"id\":\"token\"}" : "login");
        stage_say(s, line, REFUSAL, 2, "Unauthenticated");
        assert_null(line->caller);
        stage_free(s);
    }
}

static void a_bad_job_is_skipped_and_one_of_another_algorithm_ends_the_session(void **state) {
    (void)state;
    static const struct {
        int size;
        const char *members;
    } bad[] = {{42, "\"target\":\"ffffffff\""},
               {408, "\"target\":\"ffffffff\""},
               {76, "\"target\":\"00000000\""},
               {76, "\"target\":\"ffffffffff\""},
               {76, "\"target\":4"},
               {76, "\"target\":\"ffffffff\",\"height\":-1"}};
    stage_line *line;
    stage *s = open_stage("", &line);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        stage_say(s, line, JOB, 2 * bad[i].size, 0, bad[i].members);
    assert_contains(reason_of(s), "height");
    stage_say(s, line, "{\"method\":\"job\"}");
    stage_say(s, line, "{\"method\":\"client.reconnect\",\"params\":[\"pool.example\",\"0\"]}");
    assert_null(stage_newest_job(line));
    assert_int_equal(s->faults.kinds[FAULT_POOL_MALFORMED].total, COUNT_OF(bad) + 2);
    stage_say(s, line, JOB, 2 * 407, 0, "\"target\":\"ffffffff\",\"algo\":\"cryptonight/half\"");
    assert_non_null(stage_newest_job(line));
    stage_say(s, line, JOB, 2 * 76, 0, "\"target\":\"ffffffff\",\"algo\":\"rx/0\"");
    assert_contains(reason_of(s), "its job is for rx/0, and not for cn/half");
    stage_free(s);

    s = open_stage("", &line);
    stage_say(s, line, JOB, 2 * 76, 0, "\"target\":\"ffffffff\",\"seed_hash\":\"00\"");
    assert_contains(reason_of(s), "RandomX");
    stage_free(s);
}

static void a_redirect_is_followed_on_the_pools_own_host(void **state) {
    (void)state;
    stage_line *line;
    stage *s = open_stage("", &line);
    stage_say(s, line, "{\"method\":\"client.reconnect\",\"params\":[\"other.example\",\"5\"]}");
    assert_non_null(line->caller);
    stage_say(s, line, "{\"method\":\"client.reconnect\",\"params\":[\"pool.example\",\"5\"]}");
    stage_run(s, SECOND);
    assert_int_equal(stage_line_of(s, 0, 0)->url.server.port, 5);
    stage_free(s);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_target_of_either_length_is_never_easier_than_the_pools),
        cmocka_unit_test(a_job_ends_earlier_ones_only_when_the_pool_would_refuse_them),
        cmocka_unit_test(a_share_has_the_pools_byte_and_names_the_algorithm_if_asked),
        cmocka_unit_test(the_pools_words_decide_what_follows_a_refusal),
        cmocka_unit_test(a_refused_login_says_why_and_a_ban_is_sat_out),
        cmocka_unit_test(keepalives_go_only_to_a_pool_that_offers_them),
        cmocka_unit_test(a_bad_job_is_skipped_and_one_of_another_algorithm_ends_the_session),
        cmocka_unit_test(a_redirect_is_followed_on_the_pools_own_host),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
