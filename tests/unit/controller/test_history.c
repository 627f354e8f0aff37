/* Jobs that must be left alone, in each dialect. tests/farm/test_nonces.py has the restarts. */
#include "tests/unit/support.h"

#include "common/memory.h"
#include "tests/unit/controller/stage.h"

enum { MAIN, SPARE };

static stage *open_stage(const char *protocol, const char *algorithm_name) {
    pool_config settings = stage_settings(protocol, algorithm_name);
    return stage_open(&settings);
}

/* Leases the line's newest job if it may, and returns why not, or NULL. */
static const char *try_newest(stage *s, size_t which) {
    job *j = stage_newest_job(stage_line_of(s, which, 0));
    const char *obstacle = history_check(s->dispatcher.history, j);
    if (!obstacle)
        history_add(s->dispatcher.history, j);
    return obstacle;
}

static void set_extranonce(stage *s, const char *first, unsigned second_size) {
    stage_say(s, stage_line_of(s, MAIN, 0),
              "{\"method\":\"mining.set_extranonce\",\"params\":[\"%s\",%u]}", first, second_size);
}

static void an_extranonce_that_grows_or_shrinks_on_the_same_work_is_left_alone(void **state) {
    (void)state;
    for (int decred = 0; decred <= 1; decred++) {
        stage *s =
            decred ? open_stage("dcrpool", "blake3-decred") : open_stage("bitcoin", "tribus");
        void (*push)(stage *, stage_line *, unsigned, unsigned, bool) =
            decred ? stage_dcrpool_job : stage_bitcoin_job;
        stage_line *line = stage_line_of(s, MAIN, 0);
        stage_log_in(s, line, "aabb", 3);
        push(s, line, 1, 2, true);
        assert_null(try_newest(s, MAIN));
        const char *const overlapping[] = {"aabb00", "aabb07", "aa"};
        for (size_t i = 0; i < COUNT_OF(overlapping); i++) {
            set_extranonce(s, overlapping[i], i < 2 ? 2 : 4);
            push(s, line, 1, 3, true);
            assert_contains(try_newest(s, MAIN), "length");
        }
        set_extranonce(s, "aacc00", 2);
        push(s, line, 1, 2, true);
        assert_null(try_newest(s, MAIN));
        set_extranonce(s, "aabb00", 2);
        push(s, line, 1, 4, true);
        assert_null(try_newest(s, MAIN));
        stage_free(s);
    }
}

static void a_blob_is_left_alone_once_the_pool_claims_a_byte_that_was_searched(void **state) {
    (void)state;
    stage *s = open_stage("cryptonote", "cn/0");
    stage_line *line = stage_line_of(s, MAIN, 0);
    stage_cryptonote_job(s, line, 1, 2, 0, "e3060000");
    assert_null(try_newest(s, MAIN));
    stage_cryptonote_job(s, line, 1, 3, 1, "e3060000");
    assert_contains(try_newest(s, MAIN), "length");
    for (unsigned top_byte = 1; top_byte <= 2; top_byte++) {
        stage_cryptonote_job(s, line, 1, 4, top_byte, "e3060000");
        assert_null(try_newest(s, MAIN));
    }
    stage_free(s);
}

static void only_another_block_ends_a_doubt_and_a_reconnect_does_not_bring_it_back(void **state) {
    (void)state;
    stage *s = open_stage("bitcoin", "tribus");
    history_raise_doubt(s->dispatcher.history, "it is a test");
    stage_line *line = stage_line_of(s, MAIN, 0);
    stage_log_in(s, line, "aabb", 0);
    for (unsigned id = 2; id < 6; id++) {
        stage_bitcoin_job(s, line, 1, id, true);
        assert_contains(try_newest(s, MAIN), "it is a test");
    }
    for (unsigned id = 6; id <= 8; id += 2) {
        connection_lost(line->caller, "gone", s->now);
        stage_run(s, SECOND);
        line = stage_line_of(s, MAIN, 0);
        stage_log_in(s, line, "aabb", 0);
        stage_bitcoin_job(s, line, 2, id, true);
        assert_null(try_newest(s, MAIN));
    }
    stage_free(s);
}

static void a_doubt_outlasts_a_pool_that_is_down_by_an_hour(void **state) {
    (void)state;
    stage *s = stage_new("grin");
    history_raise_doubt(s->dispatcher.history, "it is a test");
    for (unsigned minute = 0; minute <= 60; minute++, stage_run(s, 60 * SECOND)) {
        if (stage_line_of(s, MAIN, 0))
            stage_job(s, stage_line_of(s, MAIN, 0), 7 + minute, 0, minute, 32);
        history_review(s->dispatcher.history, &s->pools, s->now);
        assert_int_equal(s->is_doubt_stored, minute < 60);
    }
    stage_free(s);
}

static void a_reset_ends_no_doubt_at_a_pool_that_has_kept_its_block_for_hours(void **state) {
    (void)state;
    stage *s = stage_new("grin");
    history_raise_doubt(s->dispatcher.history, "it is a test");
    for (unsigned minute = 0; minute <= 120; minute++) {
        stage_line *line = stage_line_of(s, MAIN, 0);
        stage_job(s, line, 7, 0, 1, 32);
        stage_run(s, 0);
        history_review(s->dispatcher.history, &s->pools, s->now);
        assert_contains(try_newest(s, MAIN), "it is a test");
        connection_lost(line->caller, "reset", s->now);
        stage_run(s, 60 * SECOND);
        history_review(s->dispatcher.history, &s->pools, s->now);
        assert_true(s->is_doubt_stored);
    }
    stage_free(s);
}

/* Takes until it is spent, and returns the first and the last value. */
static nonce_range spend(stage *s, uint64_t wanted) {
    job *j = stage_newest_job(stage_line_of(s, MAIN, 0));
    assert_null(history_check(s->dispatcher.history, j));
    nonce_range range;
    uint64_t first = UINT64_MAX;
    uint64_t end = 0;
    for (take_result result;
         (result = spaces_take(s->dispatcher.spaces, j, wanted, &range)) != TAKE_SPENT;) {
        if (result == TAKE_DONE) {
            first = MIN(first, range.first);
            end = MAX(end, range.first + range.count);
        }
        stage_run(s, 0);
    }
    return (nonce_range){first, end - first};
}

static void a_long_nonce_in_doubt_keeps_to_its_lane(void **state) {
    (void)state;
    stage *s = stage_new("grin");
    history_raise_doubt(s->dispatcher.history, "it is a test");
    stage_job(s, stage_line_of(s, MAIN, 0), 7, 0, 1, 40);
    nonce_range used = spend(s, 1 << 16);
    assert_true(used.first == 1 << 19 && used.count == 1 << 19);
    stage_free(s);
}

static void a_later_start_stays_below_all_that_a_failing_disk_let_out(void **state) {
    (void)state;
    nonce_range used[2];
    for (uint64_t start = 1; start <= 2; start++) {
        stage *s = stage_new("grin");
        stage_restart(s, start);
        s->disk_fails = start == 1;
        for (unsigned height = 6 + start; height <= 8; height++)
            stage_job(s, stage_line_of(s, MAIN, 0), height, 0, height, 16);
        used[start - 1] = spend(s, 100);
        stage_free(s);
    }
    assert_true(used[0].count == 1 << 15 && used[1].count == 1 << 15);
    assert_disjoint(used, COUNT_OF(used));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_extranonce_that_grows_or_shrinks_on_the_same_work_is_left_alone),
        cmocka_unit_test(a_blob_is_left_alone_once_the_pool_claims_a_byte_that_was_searched),
        cmocka_unit_test(only_another_block_ends_a_doubt_and_a_reconnect_does_not_bring_it_back),
        cmocka_unit_test(a_doubt_outlasts_a_pool_that_is_down_by_an_hour),
        cmocka_unit_test(a_reset_ends_no_doubt_at_a_pool_that_has_kept_its_block_for_hours),
        cmocka_unit_test(a_long_nonce_in_doubt_keeps_to_its_lane),
        cmocka_unit_test(a_later_start_stays_below_all_that_a_failing_disk_let_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
