/* Pools that fall silent or reset their connections, in simulated time. */
#include "tests/unit/support.h"

#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "tests/unit/controller/stage.h"

#define TICK (100 * MILLISECOND) /* the controller's */
#define HOUR (3600 * SECOND)
#define TEMPLATE                                                                                   \
    "{\"height\":7,\"job_id\":0,\"difficulty\":4,\"cleanjob\":true,\"pre_pow\":\"%0476d\"}"

enum { MAIN, SPARE };

typedef struct {
    const char *protocol, *algorithm;
    const char *answered; /* the methods that it answers, besides the login */
    bool can_be_probed;
} pool_kind;

static const pool_kind kinds[] = {
    {"grin", "cuckatoo15", "getjobtemplate keepalive", true},
    {"grin", "cuckatoo15", "getjobtemplate", true},
    {"grin", "cuckatoo15", "keepalive", true},
    {"grin", "cuckatoo15", "", false},
    {"tari", "cuckaroo29", "keepalived", true},
    {"tari", "cuckaroo29", "", false},
    {"cryptonote", "cn/0", "keepalived", true},
    {"cryptonote", "cn/0", "", false},
    {"bitcoin", "tribus", "mining.extranonce.subscribe", true},
    {"bitcoin", "tribus", "", false},
    {"dcrpool", "blake3-decred", "mining.extranonce.subscribe", true},
    {"dcrpool", "blake3-decred", "", false},
};

static stage *open_kind(const pool_kind *kind) {
    pool_config settings = stage_settings(kind->protocol, kind->algorithm);
    settings.extranonce_subscribe = true;
    return stage_open(&settings);
}

/* Answers the controller's last line, if it is a request that this kind of pool answers. */
static void answer(stage *s, stage_line *line, const pool_kind *kind) {
    json_t *request = json_loads(line->sent, 0, NULL);
    const char *method = json_string_value(json_object_get(request, "method"));
    char *id = json_dumps(json_object_get(request, "id"), JSON_ENCODE_ANY);
    line->sent[0] = '\0';
    if (method && strstr(kind->answered, method) && strcmp(method, "getjobtemplate") == 0)
        stage_say(s, line, "{\"id\":%s,\"result\":" TEMPLATE "}", id, 0);
    else if (method && strstr(kind->answered, method))
        stage_say(s, line, "{\"id\":%s,\"result\":true}", id);
    free(id);
    json_decref(request);
}

static void give_work(stage *s, stage_line *line, const pool_kind *kind) {
    if (strcmp(kind->protocol, "grin") == 0) {
        stage_say(s, line, "{\"id\":\"1\",\"result\":\"ok\"}");
        stage_say(s, line, "{\"method\":\"job\",\"params\":" TEMPLATE "}", 0);
    } else if (strcmp(kind->protocol, "bitcoin") == 0) {
        stage_log_in(s, line, "aabbccdd", 4);
        stage_bitcoin_job(s, line, 1, 1, true);
    } else if (strcmp(kind->protocol, "dcrpool") == 0) {
        stage_log_in(s, line, "aabbccdd", 4);
        stage_dcrpool_job(s, line, 1, 1, true);
    } else {
        stage_say(s, line,
                  "{\"id\":1,\"result\":{\"id\":\"s\",\"extensions\":[\"keepalive\"],\"job\":{"
                  "\"job_id\":\"1\",\"target\":\"ffffffffffffff00\",\"blob\":\"%0*d\"}}}",
                  strcmp(kind->protocol, "tari") == 0 ? 64 : 152, 0);
    }
    answer(s, line, kind);
    assert_non_null(stage_newest_job(line));
}

/* Runs for at most that long, and returns when the controller hung up on the main pool. `kind` is
 * NULL for a pool that answers nothing. */
static duration time_until_left(stage *s, const pool_kind *kind, duration longest) {
    duration waited = 0;
    for (; waited < longest && stage_line_of(s, MAIN, 0); waited += TICK) {
        stage_run(s, TICK);
        if (kind && stage_line_of(s, MAIN, 0))
            answer(s, stage_line_of(s, MAIN, 0), kind);
    }
    return waited;
}

static const char *reason_of(const stage *s) {
    return connection_look(s->pools.items[MAIN].connections[0]).reason;
}

static void a_login_has_30_seconds_to_be_answered(void **state) {
    (void)state;
    for (const pool_kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        stage *s = open_kind(kind);
        stage_say(s, stage_line_of(s, MAIN, 0), "{\"id\":1,\"method\":\"noise\",\"result\"");
        assert_int_equal(time_until_left(s, NULL, HOUR), 30 * SECOND);
        assert_contains(reason_of(s), "login unanswered");
        stage_run(s, FIRST_BACK_OFF);
        assert_non_null(stage_line_of(s, MAIN, 0));
        stage_free(s);
    }
}

static void a_pool_that_falls_silent_is_left_within_45_seconds(void **state) {
    (void)state;
    for (const pool_kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        for (duration well = SECOND; kind->can_be_probed && well < 100 * SECOND;
             well += 7 * SECOND) {
            stage *s = open_kind(kind);
            give_work(s, stage_line_of(s, MAIN, 0), kind);
            assert_int_equal(time_until_left(s, kind, well), well);
            assert_in_range(time_until_left(s, NULL, HOUR), 20 * SECOND, 45 * SECOND);
            assert_contains(reason_of(s), "stopped answering");
            stage_run(s, FIRST_BACK_OFF);
            give_work(s, stage_line_of(s, MAIN, 0), kind);
            assert_int_equal(s->pools.items[MAIN].health, POOL_RECOVERING);
            stage_free(s);
        }
    }
}

static void a_grin_pool_that_logs_the_farm_in_and_says_no_more_is_left(void **state) {
    (void)state;
    stage *s = stage_new("grin");
    stage_say(s, stage_line_of(s, MAIN, 0), "{\"id\":\"1\",\"result\":\"ok\"}");
    assert_in_range(time_until_left(s, NULL, HOUR), 30 * SECOND, 45 * SECOND);
    stage_free(s);
}

/* Whatever it ignores. Nor does a probe disturb its job, or pass for a new one. */
static void a_pool_that_is_only_quiet_is_kept_until_its_job_times_out(void **state) {
    (void)state;
    for (const pool_kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        stage *s = open_kind(kind);
        stage_line *line = stage_line_of(s, MAIN, 0);
        give_work(s, line, kind);
        job *first = job_hold(stage_newest_job(line));
        duration most = s->pool_configs[MAIN].job_timeout - TICK;
        assert_int_equal(time_until_left(s, kind, most), most);
        assert_ptr_equal(stage_newest_job(line), first);
        assert_in_range(line->sent_count, 1, 60);
        assert_int_equal(time_until_left(s, kind, HOUR), TICK);
        assert_contains(reason_of(s), "job_timeout_seconds");
        assert_int_equal(s->faults.kinds[FAULT_POOL_MALFORMED].total, 0);
        job_release(first);
        stage_free(s);
    }
}

/* Both pools send jobs, and a new connection to the main one gets its first after `delay`. That
 * one is reset every `interval`. Returns the percentage of an hour that a GPU works for it. */
static unsigned percent_on_main(stage *s, duration interval, duration delay) {
    gpu_work gpu = stage_gpu_work();
    duration on_main = 0;
    for (duration time = 0; time < HOUR; time += TICK, stage_run(s, TICK)) {
        stage_line *line = stage_line_of(s, MAIN, 0);
        if (line && time > 0 && time % interval == 0)
            connection_lost(line->caller, "Connection reset by peer", s->now);
        for (size_t which = MAIN; which <= SPARE; which++) {
            line = stage_line_of(s, which, 0);
            bool is_late = which == MAIN && time % interval < delay;
            if (line && !is_late && (!stage_newest_job(line) || time % (5 * SECOND) == 0))
                stage_job(s, line, 7, (unsigned)(s->now / TICK), (unsigned)which, 64);
        }
        stage_dispatch(s, &gpu, time % (5 * SECOND) == 0);
        assert_non_null(gpu.job);
        on_main += strcmp(gpu.job->pool, "main") == 0 ? TICK : 0;
    }
    gpu_work_clear(&gpu);
    stage_free(s);
    return (unsigned)(100 * on_main / HOUR);
}

static void a_routine_reset_costs_only_the_time_to_reconnect(void **state) {
    (void)state;
    assert_in_range(percent_on_main(stage_new("grin"), 120 * SECOND, SECOND), 99, 100);
}

static void routine_resets_do_not_restart_a_long_failback(void **state) {
    (void)state;
    stage *s = stage_new("grin");
    s->config.failback = HOUR / 10;
    pools_configure(&s->pools, &s->config, s->now);
    connection_lost(stage_line_of(s, MAIN, 0)->caller, "gone", s->now);
    assert_in_range(percent_on_main(s, 120 * SECOND, SECOND), 88, 90);
}

static void a_pool_that_flaps_or_is_slow_to_return_still_loses(void **state) {
    (void)state;
    assert_int_equal(percent_on_main(stage_new("grin"), 20 * SECOND, SECOND), 0);
    assert_in_range(percent_on_main(stage_new("grin"), 120 * SECOND, 20 * SECOND), 33, 35);
}

static void a_reset_is_a_failure_when_the_next_attempt_fails_too(void **state) {
    (void)state;
    stage *s = stage_new("grin");
    stage_job(s, stage_line_of(s, MAIN, 0), 7, 1, 1, 64);
    stage_run(s, 120 * SECOND);
    for (int times = 0; times < 2; times++) {
        connection_lost(stage_line_of(s, MAIN, 0)->caller, "gone", s->now);
        stage_run(s, SECOND);
    }
    stage_job(s, stage_line_of(s, MAIN, 0), 7, 1, 1, 64);
    assert_int_equal(s->pools.items[MAIN].health, POOL_RECOVERING);
    stage_free(s);
}

static void a_redirect_costs_no_failback_at_a_pool_that_once_failed(void **state) {
    (void)state;
    const pool_kind kind = {"bitcoin", "tribus", "", false};
    stage *s = open_kind(&kind);
    connection_lost(stage_line_of(s, MAIN, 0)->caller, "gone", s->now);
    stage_run(s, SECOND);
    give_work(s, stage_line_of(s, MAIN, 0), &kind);
    stage_run(s, 120 * SECOND);
    stage_say(s, stage_line_of(s, MAIN, 0),
              "{\"method\":\"client.reconnect\",\"params\":[null,null,20]}");
    stage_run(s, 20 * SECOND);
    give_work(s, stage_line_of(s, MAIN, 0), &kind);
    assert_int_equal(s->pools.items[MAIN].health, POOL_STEADY);
    stage_free(s);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_login_has_30_seconds_to_be_answered),
        cmocka_unit_test(a_pool_that_falls_silent_is_left_within_45_seconds),
        cmocka_unit_test(a_grin_pool_that_logs_the_farm_in_and_says_no_more_is_left),
        cmocka_unit_test(a_pool_that_is_only_quiet_is_kept_until_its_job_times_out),
        cmocka_unit_test(a_routine_reset_costs_only_the_time_to_reconnect),
        cmocka_unit_test(routine_resets_do_not_restart_a_long_failback),
        cmocka_unit_test(a_pool_that_flaps_or_is_slow_to_return_still_loses),
        cmocka_unit_test(a_reset_is_a_failure_when_the_next_attempt_fails_too),
        cmocka_unit_test(a_redirect_costs_no_failback_at_a_pool_that_once_failed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
