#include "tests/unit/support.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/memory.h"
#include "controller/model/target.h"
#include "tests/unit/controller/stage.h"

#define TARI_LOGIN "{\"id\":1,\"result\":{\"id\":\"s\",\"extensions\":[\"keepalive\"]}}"
#define TARI_JOB                                                                                   \
    "{\"method\":\"job\",\"params\":{\"job_id\":\"%s\",\"height\":%d,\"blob\":\"%064x\"%s}}"

static void grins_numbers_keep_all_64_bits_both_ways(void **state) {
    (void)state;
    stage *s = stage_new("grin");
    stage_line *line = stage_line_of(s, 0, 0);
    uint64_t seed = 1;
    for (int round = 0; round < 500; round++) {
        uint64_t height = UINT64_MAX - round;
        uint64_t id = random_next(&seed) >> random_below(&seed, 8);
        uint64_t nonce = random_next(&seed);
        stage_say(s, line,
                  "{\"method\":\"job\",\"note\":\"\\\"%" PRIu64 "\",\"params\":{\"height\":%" PRIu64
                  ",\"job_id\":%" PRIu64 ",\"difficulty\":%" PRIu64 ",\"pre_pow\":\"%0476d\"}}",
                  id, height, id, id, 0);
        u256 target = target_of_grin_difficulty(id);
        assert_memory_equal(&stage_newest_job(line)->offer.target, &target, sizeof target);
        stage_submit(s, line, nonce);
        char expected[128];
        snprintf(expected, sizeof expected,
                 "\"height\":%" PRIu64 ",\"job_id\":%" PRIu64 ",\"nonce\":%" PRIu64 ",", height, id,
                 nonce);
        assert_contains(line->sent, expected);
        assert_contains(line->sent, ",4294967295]");
    }
    stage_free(s);
}

static void a_grin_job_ends_earlier_ones_only_when_the_pool_would_refuse_them(void **state) {
    (void)state;
    static const struct {
        unsigned height, id, content, bits;
        bool ends_earlier;
    } jobs[] = {
        {7, 0, 1, 64, false}, /* the same again */
        {7, 1, 2, 64, false}, /* a node's next template */
        {7, 0, 3, 64, true},  /* another tip at this height */
        {8, 9, 4, 64, true},  /* MWC's ids run on */
        {8, 5, 5, 64, false}, /* BTC.com's are in no order */
        {8, 5, 6, 64, true},  /* the id now names other work */
        {8, 6, 6, 48, true},  /* a new prefix */
    };
    stage *s = stage_new("grin");
    stage_line *line = stage_line_of(s, 0, 0);
    stage_job(s, line, 7, 0, 1, 64);
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        job *earlier = job_hold(stage_newest_job(line));
        stage_job(s, line, jobs[i].height, jobs[i].id, jobs[i].content, jobs[i].bits);
        assert_int_equal(earlier->connection == NULL, jobs[i].ends_earlier);
        job_release(earlier);
    }
    stage_free(s);
}

static void a_tari_job_keeps_the_last_prefix_and_target(void **state) {
    (void)state;
    stage *s = stage_new("tari");
    stage_line *line = stage_line_of(s, 0, 0);
    stage_say(s, line, TARI_LOGIN);
    stage_say(s, line, TARI_JOB, "a", 5, 1, ",\"xn\":\"BEEF\",\"target\":\"ffffffffffffff0f\"");
    stage_say(s, line, TARI_JOB, "b", 5, 2, "");
    u256 target = target_of_difficulty(16);
    assert_memory_equal(&stage_newest_job(line)->offer.target, &target, sizeof target);
    stage_submit(s, line, 0x0102);
    assert_contains(line->sent, "\"id\":\"s\",\"job_id\":\"b\",\"nonce\":\"beef000000000102\"");
    stage_say(s, line, "{\"id\":16,\"result\":true}");
    stage_run(s, 30 * SECOND);
    assert_contains(line->sent, "keepalived");
    stage_free(s);
}

static void verdicts_are_read_in_every_shape(void **state) {
    (void)state;
    static const struct {
        const char *protocol, *members;
        outcome verdict;
    } cases[] = {
        {"grin", "\"result\":\"ok\",\"error\":null", OUTCOME_ACCEPTED},
        {"grin", "\"result\":\"blockfound - 00\"", OUTCOME_ACCEPTED},
        {"grin", "\"result\":false", OUTCOME_REJECTED},
        {"grin", "\"error\":{\"code\":-32503}", OUTCOME_STALE},
        {"grin", "\"error\":{\"code\":-32502,\"message\":\"no\"}", OUTCOME_REJECTED},
        {"grin", "\"error\":[21,\"Job not found\",null]", OUTCOME_STALE},
        {"tari", "\"result\":{\"status\":\"OK\"}", OUTCOME_ACCEPTED},
        {"tari", "\"result\":null", OUTCOME_REJECTED},
        {"tari", "\"error\":\"Block expired\"", OUTCOME_STALE},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        stage *s = stage_new(cases[i].protocol);
        stage_line *line = stage_line_of(s, 0, 0);
        if (strcmp(cases[i].protocol, "grin") == 0)
            stage_job(s, line, 7, 0, 1, 64);
        else
            stage_say(s, line, TARI_JOB, "a", 5, 1, ",\"target\":\"ffffffffffffffff\"");
        stage_submit(s, line, 1);
        for (int times = 0; times < 2; times++)
            stage_say(s, line, "{\"id\":\"16\",%s}", cases[i].members);
        assert_int_equal(s->verdict, cases[i].verdict);
        assert_int_equal(s->verdicts, 1);
        stage_free(s);
    }
}

static void damage(char *text, uint64_t *seed) {
    static const char likely[] = "0123456789af\"\\{}[],:-.e\n";
    size_t size = strlen(text);
    for (uint64_t left = random_below(seed, 4); left > 0; left--) {
        size_t at = random_below(seed, random_below(seed, 2) ? MIN(size, 120) : size);
        if (random_below(seed, 4) > 0)
            text[at] = likely[random_below(seed, sizeof likely - 1)];
        else
            text[at] = (char)random_next(seed);
    }
    text[size] = '\n';
}

static void damaged_lines_in_any_pieces_give_only_sound_jobs(void **state) {
    (void)state;
    uint64_t seed = 2;
    for (int is_tari = 0; is_tari < 2; is_tari++) {
        stage *s = stage_new(is_tari ? "tari" : "grin");
        int jobs = 0;
        for (int round = 0; round < 10000; round++) {
            stage_run(s, stage_line_of(s, 0, 0) ? 0 : MAX_BACK_OFF);
            stage_line *line = stage_line_of(s, 0, 0);
            char text[1024];
            size_t size = (size_t)snprintf(
                text, sizeof text,
                "{\"id\":%d,\"method\":\"job\",\"params\":{\"xn\":\"abcd\",\"job_id\":\"9\","
                "\"height\":"
                "18446744073709551615,\"difficulty\":1,\"target\":\"00000000000000ff\",\"blob\":"
                "\"%064x\",\"pre_pow\":\"%0476x\"}}",
                round % 20, round, round);
            damage(text, &seed);
            size_t cut = random_below(&seed, size);
            connection *caller = line->caller;
            uint64_t changes = connection_look(caller).changes;
            connection_received(caller, text, cut, s->now);
            connection_received(caller, text + cut, size + 1 - cut, s->now);
            connection_view view = connection_look(caller);
            assert_true(!view.job || header_is_sound(&view.job->offer.header));
            jobs += view.job && view.changes != changes;
        }
        assert_true(jobs > 2000 && s->faults.kinds[FAULT_POOL_MALFORMED].total > 2000);
        stage_free(s);
    }
}

static void the_back_off_doubles_to_its_cap_and_a_good_run_resets_it(void **state) {
    (void)state;
    stage *s = stage_new("grin");
    s->pool_configs[1].job_timeout = 86400 * SECOND;
    for (duration wait = FIRST_BACK_OFF, tries = 0; tries < 12; tries++) {
        if (tries == 11) {
            stage_job(s, stage_line_of(s, 0, 0), 7, 0, 1, 64);
            stage_run(s, 5 * SECOND);
            wait = FIRST_BACK_OFF;
        }
        stage_say(s, stage_line_of(s, 0, 0), "{\"id\":\"1\",\"error\":\"bad wallet\"}");
        assert_contains(connection_look(s->pools.items[0].connections[0]).reason, "bad wallet");
        stage_run(s, wait - 1);
        assert_null(stage_line_of(s, 0, 0));
        stage_run(s, 1);
        assert_contains(stage_line_of(s, 0, 0)->sent, "login");
        wait = MIN(2 * wait, MAX_BACK_OFF);
    }
    stage_free(s);
}

static void a_new_try_still_shows_why_the_last_one_failed(void **state) {
    (void)state;
    stage *s = stage_new("grin");
    const connection *conn = s->pools.items[0].connections[0];
    assert_string_equal(connection_look(conn).reason, "connected, and waiting for its first job");
    const char *causes[] = {"bad wallet", "banned"};
    for (size_t i = 0; i < COUNT_OF(causes); i++) {
        connection_lost(stage_line_of(s, 0, 0)->caller, causes[i], s->now);
        stage_run(s, SECOND);
        assert_contains(connection_look(conn).reason, "waiting for its first job");
        assert_contains(connection_look(conn).reason, causes[i]);
        assert_null(strstr(connection_look(conn).reason, causes[1 - i]));
    }
    stage_job(s, stage_line_of(s, 0, 0), 7, 0, 1, 64);
    assert_string_equal(connection_look(conn).reason, "");
    stage_free(s);
}

static void a_pool_that_goes_quiet_is_left_at_its_time_out(void **state) {
    (void)state;
    stage *s = stage_new("grin");
    stage_line *line = stage_line_of(s, 0, 0);
    stage_job(s, line, 7, 0, 1, 64);
    stage_job(s, stage_line_of(s, 1, 0), 7, 0, 1, 64);
    stage_submit(s, line, 1);
    stage_run(s, 30 * SECOND - 1);
    assert_int_equal(s->pools.items[0].health, POOL_STEADY);
    stage_run(s, 1);
    assert_int_equal(s->pools.items[0].health, POOL_DOWN);
    assert_true(s->verdicts == 1 && s->verdict == OUTCOME_UNANSWERED);

    stage_run(s, 270 * SECOND - 1);
    assert_non_null(stage_line_of(s, 1, 0));
    stage_run(s, 1);
    assert_null(stage_line_of(s, 1, 0));
    stage_free(s);
}

static void a_node_that_is_syncing_is_asked_again(void **state) {
    (void)state;
    stage *s = stage_new("grin");
    stage_line *line = stage_line_of(s, 0, 0);
    for (int times = 0; times < 2; times++) {
        stage_say(s, line, "{\"id\":\"2\",\"error\":{\"code\":-32000}}");
        line->sent[0] = '\0';
        stage_run(s, 5 * SECOND - 1);
        assert_string_equal(line->sent, "");
        stage_run(s, 1);
        assert_contains(line->sent, "getjobtemplate");
        stage_run(s, 5 * SECOND);
        assert_contains(line->sent, "keepalive");
    }
    stage_free(s);
}

static void a_pool_that_falls_behind_is_dropped_and_every_share_gets_a_verdict(void **state) {
    (void)state;
    stage *s = stage_new("grin");
    for (size_t which = 0; which < STAGE_POOLS; which++) {
        stage_line *line = stage_line_of(s, which, 0);
        stage_job(s, line, 7, 0, 1, 64);
        unsigned room = which == 0 ? MAX_AWAITED_VERDICTS : 3;
        s->verdicts = 0;
        for (unsigned i = 0; i < room; i++)
            stage_submit(s, line, i);
        assert_true(s->verdicts == 0 && s->faults.kinds[FAULT_POOL_BACKLOG].total == which);
        line->deaf = which == 1;
        stage_submit(s, line, room);
        assert_null(line->caller);
        assert_true(s->verdicts == room + 1 && s->verdict == OUTCOME_UNANSWERED);
        assert_int_equal(s->faults.kinds[FAULT_POOL_BACKLOG].total, which + 1);
    }
    stage_free(s);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(grins_numbers_keep_all_64_bits_both_ways),
        cmocka_unit_test(a_grin_job_ends_earlier_ones_only_when_the_pool_would_refuse_them),
        cmocka_unit_test(a_tari_job_keeps_the_last_prefix_and_target),
        cmocka_unit_test(verdicts_are_read_in_every_shape),
        cmocka_unit_test(damaged_lines_in_any_pieces_give_only_sound_jobs),
        cmocka_unit_test(a_new_try_still_shows_why_the_last_one_failed),
        cmocka_unit_test(the_back_off_doubles_to_its_cap_and_a_good_run_resets_it),
        cmocka_unit_test(a_pool_that_goes_quiet_is_left_at_its_time_out),
        cmocka_unit_test(a_pool_that_falls_behind_is_dropped_and_every_share_gets_a_verdict),
        cmocka_unit_test(a_node_that_is_syncing_is_asked_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
