/* Replies as real pools write them, and what of their text may be shown. */
#include "tests/unit/support.h"

#include <string.h>

#include "common/memory.h"
#include "common/text.h"
#include "tests/unit/controller/stage.h"

#define TARI_JOB "{\"job_id\":\"1\",\"target\":\"ffffffffffffff00\",\"blob\":\"%0*d\"%s}"
#define GRIN_REPLY "{\"id\":%s,\"jsonrpc\":\"2.0\",\"method\":\"%s\",%s}"
#define GRIN_OK "\"result\":\"ok\",\"error\":null"
#define GRIN_LATE "\"result\":null,\"error\":{\"code\":-32503,\"message\":\"late\"}"

typedef struct {
    outcome verdict;
    char reason[1024];
} receipt;

static void fill_in(void *context, void *slip, outcome verdict, const char *reason) {
    (void)context;
    receipt *r = slip;
    r->verdict = verdict;
    text_copy(r->reason, sizeof r->reason, reason);
}

static stage *open_pool(const char *protocol, char *password) {
    const char *name = strcmp(protocol, "bitcoin") == 0      ? "tribus"
                       : strcmp(protocol, "cryptonote") == 0 ? "cn/0"
                                                             : "cuckaroo29";
    pool_config settings = stage_settings(protocol, name);
    settings.password = password;
    stage *s = stage_open(&settings);
    s->pools.hooks.verdicts.verdict = fill_in;
    return s;
}

static stage_line *line_of(stage *s) {
    stage_line *line = stage_line_of(s, 0, 0);
    assert_non_null(line);
    return line;
}

static stage *open_with_job(const char *protocol, char *password) {
    stage *s = open_pool(protocol, password);
    if (strcmp(protocol, "bitcoin") == 0) {
        stage_log_in(s, line_of(s), "aabbccdd", 4);
        stage_bitcoin_job(s, line_of(s), 1, 1, true);
    } else if (strcmp(protocol, "grin") == 0) {
        stage_job(s, line_of(s), 7, 0, 1, 64);
    } else {
        stage_say(s, line_of(s), "{\"id\":1,\"result\":{\"id\":\"s\",\"job\":" TARI_JOB "}}", 64, 0,
                  "");
    }
    return s;
}

static void submit(stage *s, receipt *slip) {
    const job *j = stage_newest_job(line_of(s));
    const uint32_t proof[MAX_PROOF_SIZE] = {0};
    *slip = (receipt){.verdict = OUTCOME_PENDING};
    connection_submit(line_of(s)->caller,
                      &(submission){j, &j->offer.header, proof, &(checked){.digest = {0}}, 0}, slip,
                      s->now);
}

static const char *reason_of(const stage *s) {
    return connection_look(s->pools.items[0].connections[0]).reason;
}

static uint64_t malformed(const stage *s) {
    return s->faults.kinds[FAULT_POOL_MALFORMED].total;
}

static void a_verdict_is_read_in_any_pools_words_in_every_dialect(void **state) {
    (void)state;
    static const char *const protocols[] = {"bitcoin", "grin", "tari"};
    static const struct {
        const char *members, *reason;
        outcome verdict;
    } cases[] = {
#define REFUSED(words) "\"result\":false,\"error\":null,\"reject-reason\":\"" words "\"", words
#define FAILED(words) "\"result\":null,\"error\":[-2,\"" words "\",null]", words
        {REFUSED("Stale"), OUTCOME_STALE},
        {REFUSED("Invalid JobID"), OUTCOME_STALE},
        {REFUSED("Above target"), OUTCOME_REJECTED},
        {FAILED("Job '4c1e' not found"), OUTCOME_STALE},
        {FAILED("JOB_NOT_FOUND"), OUTCOME_STALE},
        {FAILED("unknown-work"), OUTCOME_STALE},
        {FAILED("Job id 4c1e was not found"), OUTCOME_STALE},
        {FAILED("Worker 'w' not found"), OUTCOME_REJECTED},
        {FAILED("Unknown worker"), OUTCOME_REJECTED},
        {FAILED("Share for job 4c1e refused: wallet not found"), OUTCOME_REJECTED},
        {FAILED("Duplicate share for job 4c1e"), OUTCOME_REJECTED},
        {"\"result\":false,\"error\":true,\"reject-reason\":\"Stale\"", "Stale", OUTCOME_STALE},
        {"\"result\":true,\"error\":[]", "", OUTCOME_ACCEPTED},
        {"\"result\":{\"status\":\"OK\"},\"error\":\"\"", "", OUTCOME_ACCEPTED},
        {"\"result\":{\"status\":\"Stale\"}", "Stale", OUTCOME_STALE},
    };
    for (size_t i = 0; i < COUNT_OF(protocols) * COUNT_OF(cases); i++) {
        stage *s = open_with_job(protocols[i / COUNT_OF(cases)], "x");
        receipt slip;
        submit(s, &slip);
        stage_say(s, line_of(s), "{\"id\":16,%s}", cases[i % COUNT_OF(cases)].members);
        assert_string_equal(slip.reason, cases[i % COUNT_OF(cases)].reason);
        assert_int_equal(slip.verdict, cases[i % COUNT_OF(cases)].verdict);
        stage_free(s);
    }
}

static void only_a_no_or_an_error_refuses_a_stratum_login(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"\"result\":null,\"error\":null", NULL},
        {"\"error\":null", NULL},
        {"\"result\":\"ok\"", NULL},
        {"\"result\":false,\"error\":null", "refused the login"},
        {"\"result\":null,\"error\":[24,\"no wallet\",null]", "no wallet"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        stage *s = open_pool("bitcoin", "x");
        stage_say(s, line_of(s), "{\"id\":1,\"result\":[[],\"aa\",4]}");
        stage_say(s, line_of(s), "{\"id\":2,%s}", cases[i][0]);
        if (cases[i][1]) {
            assert_contains(reason_of(s), cases[i][1]);
        } else {
            stage_bitcoin_job(s, line_of(s), 1, 1, true);
            assert_non_null(stage_newest_job(line_of(s)));
        }
        stage_free(s);
    }
}

static void a_stratum_login_that_gets_neither_a_yes_nor_work_is_the_reason(void **state) {
    (void)state;
    stage *s = open_pool("bitcoin", "x");
    stage_say(s, line_of(s), "{\"id\":1,\"result\":[[],\"aa\",4]}");
    stage_say(s, line_of(s), "{\"id\":2,\"result\":null,\"error\":null}");
    stage_run(s, 30 * SECOND);
    assert_contains(reason_of(s), "check user");
    stage_free(s);
}

static void a_grin_reply_under_the_pools_own_id_is_known_by_its_method(void **state) {
    (void)state;
    static const char *const ids[] = {"\"Stratum\"", "\"0\"", "\"1\"", "\"3\"",
                                      "\"17\"",      "182",   "null"};
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        stage *s = open_pool("grin", "x");
        stage_line *line = line_of(s);
        stage_say(s, line, GRIN_REPLY, ids[i], "login", GRIN_OK);
        assert_contains(line->sent, "getjobtemplate");
        stage_say(s, line,
                  "{\"id\":%s,\"method\":\"getjobtemplate\",\"result\":{\"height\":7,\"job_id\":0,"
                  "\"difficulty\":4,\"pre_pow\":\"%0476d\"}}",
                  ids[i], 0);
        receipt slips[3];
        for (size_t k = 0; k < COUNT_OF(slips); k++)
            submit(s, &slips[k]);
        stage_say(s, line, GRIN_REPLY, ids[i], "submit", GRIN_OK);
        stage_say(s, line, GRIN_REPLY, ids[i], "keepalive", GRIN_OK);
        stage_say(s, line, GRIN_REPLY, ids[i], "submit", GRIN_LATE);
        assert_int_equal(slips[0].verdict, OUTCOME_ACCEPTED);
        assert_int_equal(slips[1].verdict, OUTCOME_STALE);
        assert_int_equal(slips[2].verdict, OUTCOME_PENDING);
        assert_int_equal(malformed(s), 0);
        stage_free(s);
    }
}

/* grin-pool hands out the ids in the order of the requests, and judges shares last. */
static void a_keepalives_reply_under_a_shares_id_accepts_no_share(void **state) {
    (void)state;
    stage *s = open_with_job("grin", "x");
    receipt slip;
    submit(s, &slip);
    stage_say(s, line_of(s), GRIN_REPLY, "\"16\"", "keepalive", GRIN_OK);
    stage_say(s, line_of(s), GRIN_REPLY, "\"3\"", "submit", GRIN_LATE);
    assert_int_equal(slip.verdict, OUTCOME_STALE);
    stage_free(s);
}

static void a_grin_pool_that_repeats_ids_may_answer_in_any_order_or_twice(void **state) {
    (void)state;
    stage *s = open_with_job("grin", "x");
    receipt first, second;
    submit(s, &first);
    submit(s, &second);
    for (int times = 0; times < 2; times++)
        stage_say(s, line_of(s), GRIN_REPLY, "\"17\"", "submit", GRIN_OK);
    assert_true(first.verdict == OUTCOME_PENDING && second.verdict == OUTCOME_ACCEPTED);
    stage_free(s);
}

static void open_grin_pools_unasked_status_is_ignored(void **state) {
    (void)state;
    stage *s = open_with_job("grin", "x");
    stage_say(s, line_of(s), GRIN_REPLY, "\"0\"", "status",
              "\"result\":{\"id\":\"5\",\"height\":7,\"accepted\":0},\"error\":null");
    assert_int_equal(malformed(s), 0);
    stage_free(s);
}

/* It then passes on its node's jobs, and credits the shares to nobody. */
static void open_grin_pools_refusal_over_several_lines_ends_the_login(void **state) {
    (void)state;
    stage *s = open_pool("grin", "x");
    stage_say(s, line_of(s),
              "{  \n   \"id\":\"5\",\n   \"method\":\"login\",\n   \"error\":{  \n"
              "      \"code\":-32500,\n      \"message\":\"login incorrect\"\n   }\n}");
    assert_contains(reason_of(s), "refused the login (login incorrect)");
    stage_free(s);
}

static void a_login_names_its_algorithm_as_pools_of_many_need_it(void **state) {
    (void)state;
    stage *s = open_pool("tari", "x");
    assert_contains(line_of(s)->sent, "\"algo\":[\"c29\"],\"algo-perf\":{\"c29\":1}");
    stage_free(s);
    s = open_pool("cryptonote", "x");
    assert_contains(line_of(s)->sent, "\"algo\":[\"cn/0\"],\"algo-perf\":{\"cn/0\":1}");
    stage_free(s);
}

static void a_job_of_the_wrong_shape_or_algorithm_is_the_reason(void **state) {
    (void)state;
    static const struct {
        const char *protocol;
        int digits;
        const char *more, *reason;
    } cases[] = {
        {"tari", 152, "", "\"blob\""},
        {"tari", 152, ",\"algo\":\"rx/0\"", "for rx/0, and not for cuckaroo29"},
        {"tari", 64, ",\"algo\":\"sha3x\"", "for sha3x, and not for cuckaroo29"},
        {"tari", 64, ",\"algo\":\"cuckaroo\"", NULL},
        {"tari", 64, ",\"algo\":\"XTM-C29\"", NULL},
        {"grin", 64, "", "may speak the protocol tari"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        stage *s = open_pool(cases[i].protocol, "x");
        stage_say(s, line_of(s), "{\"method\":\"job\",\"params\":" TARI_JOB "}", cases[i].digits, 0,
                  cases[i].more);
        if (cases[i].reason)
            assert_contains(reason_of(s), cases[i].reason);
        else
            assert_non_null(stage_newest_job(line_of(s)));
        stage_free(s);
    }
}

static void a_hang_up_at_the_login_points_to_it_with_the_words_that_came(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"grin", "", "stratum+tls://"},
        {"grin", "Invalid wallet\r\n", "Invalid wallet"},
        {"tari", "Invalid wallet", "Invalid wallet"},
        {"tari", "{\"id\":null,\"error\":{\"message\":\"Invalid wallet\"}}\n", "Invalid wallet"},
        {"bitcoin", "{\"id\":1,\"result\":[[],\"aa\",4]}\n", "check user"},
        {"bitcoin", "{\"method\":\"client.show_message\",\"params\":[\"Invalid wallet\"]}\n",
         "Invalid wallet"},
        {"cryptonote", "\x15\x03\x03", "stratum+tls://"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        stage *s = open_pool(cases[i][0], "x");
        connection_received(line_of(s)->caller, cases[i][1], strlen(cases[i][1]), s->now);
        connection_lost(line_of(s)->caller, "it closed the connection", s->now);
        assert_contains(reason_of(s), "at the login");
        assert_contains(reason_of(s), cases[i][2]);
        assert_int_equal(!strstr(reason_of(s), "tls"), !strstr(cases[i][2], "tls"));
        stage_free(s);
    }
}

static void a_password_is_masked_however_the_pool_quotes_it(void **state) {
    (void)state;
    static const struct {
        char *password;
        const char *said, *shown;
    } cases[] = {
        {"hunter2-secret", "bad login w:hunter2-secret!", "bad login w:***!"},
        {"hunter2-secret", "HUNTER2-SECREThunter2-secret", "***"},
        {"hunter2-secret", "bad hunter2-sec...", "bad ***..."},
        {"c=DCR,hunter2-secret", "bad option hunter2-secret", "bad option ***"},
        {"a\"b\\c/\u00e9<d", "{pass: a\\\\\\\"b\\\\\\\\c\\\\/\\\\u00e9\\\\u003cd}", "{pass: ***}"},
        {"p@ss w\u00f6rd", "?pass=p%40ss%20w%C3%B6rd&", "?pass=***&"},
        {"hunter2\u00e9", "bad hunter2\u00e8!", "bad ***!"}, /* no character is cut in two */
        {"\u00e9hunter2", "bad \u0169hunter2!", "bad ***!"},
        {" pin9 ", "bad 'pin9'", "bad '***'"},
        {"xp", "Block expired for w:xp", "Block expired for w:***"},
        {"x", "<img src=x>", "<img src=x>"},
        {"1", "127.0.0.1 wants cn/1", "127.0.0.1 wants cn/1"},
        {"mypassword1", "bad password mypassword1", "bad password ***"},
        {"", "Block expired", "Block expired"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        stage *s = open_with_job("tari", cases[i].password);
        receipt slip;
        submit(s, &slip);
        stage_say(s, line_of(s), "{\"id\":16,\"error\":\"%s\"}", cases[i].said);
        assert_string_equal(slip.reason, cases[i].shown);
        stage_free(s);
    }
}

static void the_advice_on_a_refused_login_does_not_betray_the_password(void **state) {
    (void)state;
    stage *s = open_pool("grin", "password");
    stage_say(s, line_of(s), GRIN_REPLY, "1", "login", "\"error\":\"no such worker\"");
    assert_contains(reason_of(s), "check user and password");
    stage_free(s);
}

static void no_cut_of_a_long_text_leaves_the_start_of_a_password(void **state) {
    (void)state;
    for (int before = 1; before < 1100; before++) {
        stage *s = open_pool("grin", "QQQQQQQQQQQQ");
        stage_say(s, line_of(s), "{\"id\":1,\"error\":\"%0*dQQQQQQQQQQQQ\"}", before, 0);
        assert_null(strchr(reason_of(s), 'Q'));
        stage_run(s, SECOND);
        stage_say(s, line_of(s), "%0*dQQQQQQQQQQQQ", before, 0);
        connection_lost(line_of(s)->caller, "gone", s->now);
        assert_null(strchr(reason_of(s), 'Q'));
        stage_free(s);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_verdict_is_read_in_any_pools_words_in_every_dialect),
        cmocka_unit_test(only_a_no_or_an_error_refuses_a_stratum_login),
        cmocka_unit_test(a_stratum_login_that_gets_neither_a_yes_nor_work_is_the_reason),
        cmocka_unit_test(a_grin_reply_under_the_pools_own_id_is_known_by_its_method),
        cmocka_unit_test(a_keepalives_reply_under_a_shares_id_accepts_no_share),
        cmocka_unit_test(a_grin_pool_that_repeats_ids_may_answer_in_any_order_or_twice),
        cmocka_unit_test(open_grin_pools_unasked_status_is_ignored),
        cmocka_unit_test(open_grin_pools_refusal_over_several_lines_ends_the_login),
        cmocka_unit_test(a_login_names_its_algorithm_as_pools_of_many_need_it),
        cmocka_unit_test(a_job_of_the_wrong_shape_or_algorithm_is_the_reason),
        cmocka_unit_test(a_hang_up_at_the_login_points_to_it_with_the_words_that_came),
        cmocka_unit_test(a_password_is_masked_however_the_pool_quotes_it),
        cmocka_unit_test(the_advice_on_a_refused_login_does_not_betray_the_password),
        cmocka_unit_test(no_cut_of_a_long_text_leaves_the_start_of_a_password),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
