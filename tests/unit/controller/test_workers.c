/* {rig} in a pool's user, and the pace at which connections open. */
#include "tests/unit/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "tests/unit/controller/scratch.h"
#include "tests/unit/controller/stage.h"

#define TICK (100 * MILLISECOND)
#define POOL(cap)                                                                                  \
    "{'pools': [{'url': 'p:1', 'algorithm': 'cuckatoo15', 'user': 'W.{rig}+9', "                   \
    "'job_timeout_seconds': 9999, 'max_connections': " #cap "}]}"

enum { RIGS = 40, MAX_RANGES = 4096 };

typedef struct {
    stage *stage;
    gpu_work seats[RIGS];
    size_t mining; /* the first so many ask for leases */
    char logins[STAGE_LINES][64];
    bool pool_is_down;
    unsigned most_dials_in_a_second;
    nonce_range ranges[MAX_RANGES];
    size_t range_count;
} farm;

static farm *begin(const char *folder, const char *text, size_t mining) {
    farm *f = must_alloc(1, sizeof *f);
    f->stage = stage_new("grin");
    f->mining = mining;
    stage_load(f->stage, folder, text);
    for (size_t i = 0; i < RIGS; i++) {
        char name[16];
        snprintf(name, sizeof name, "r%zu", i);
        f->seats[i] = stage_gpu_work();
        stage_match(f->stage, &f->seats[i], name, "");
    }
    return f;
}

static void end(farm *f) {
    for (size_t i = 0; i < RIGS; i++)
        gpu_work_clear(&f->seats[i]);
    stage_free(f->stage);
    free(f);
}

/* Every connection gets the same header, and all of its nonces. */
static void play_pool(farm *f) {
    stage *s = f->stage;
    for (size_t i = 0; i < s->lines_used; i++) {
        stage_line *line = &s->lines[i];
        if (line->caller && f->pool_is_down)
            connection_lost(line->caller, "gone", s->now);
        if (!line->caller || stage_newest_job(line))
            continue;
        const char *login = strstr(line->first, "\"login\":\"") + strlen("\"login\":\"");
        snprintf(f->logins[i], sizeof f->logins[i], "%.*s", (int)strcspn(login, "\""), login);
        stage_job(s, line, 7, 1, 1, 64);
    }
    pools_review(&s->pools, s->now);
}

static void run(farm *f, unsigned seconds) {
    stage *s = f->stage;
    for (unsigned second = 0; second < seconds; second++) {
        unsigned before = s->dials;
        for (duration time = 0; time < SECOND; time += TICK) {
            stage_run(s, TICK);
            play_pool(f);
        }
        f->most_dials_in_a_second = MAX(f->most_dials_in_a_second, s->dials - before);
        for (size_t i = 0; i < f->mining; i++) {
            const lease_record *g = stage_dispatch(s, &f->seats[i], second % 5 == 0).lease;
            if (g && f->range_count < MAX_RANGES)
                f->ranges[f->range_count++] = (nonce_range){g->first, g->last - g->first + 1};
        }
    }
}

/* On the connection that its newest lease's shares would leave by. */
static const char *login_of(const farm *f, size_t rig) {
    const connection *conn = f->seats[rig].records.newest->job->connection;
    size_t at = 0;
    assert_non_null(conn);
    while (f->stage->lines[at].caller != conn)
        at++;
    return f->logins[at];
}

static void assert_own_logins(const farm *f, size_t count) {
    for (size_t i = 0; i < f->mining; i++) {
        char own[32];
        snprintf(own, sizeof own, "W.r%zu+9", i);
        assert_string_equal(login_of(f, i), i < count ? own : "W.farm+9");
    }
}

static size_t open_lines(const farm *f) {
    size_t count = 0;
    for (size_t i = 0; i < STAGE_LINES; i++)
        count += f->stage->lines[i].caller != NULL;
    return count;
}

static void rigs_get_connections_at_a_pace_up_to_the_cap_and_repeat_no_nonce(void **state) {
    farm *f = begin(*state, POOL(32), RIGS);
    run(f, 1);
    assert_own_logins(f, 0); /* nobody waits for its own */
    run(f, 15);
    assert_own_logins(f, 28);
    assert_int_equal(open_lines(f), 29);
    assert_in_range(f->most_dials_in_a_second, 4, DIAL_BURST + 4);

    f->pool_is_down = true;
    run(f, 5);
    unsigned dials = f->stage->dials;
    run(f, 120);
    assert_in_range(f->stage->dials - dials, 1, 8);
    f->pool_is_down = false;
    run(f, 50);
    assert_own_logins(f, 28);
    assert_in_range(f->most_dials_in_a_second, 4, DIAL_BURST + 4);
    assert_disjoint(f->ranges, f->range_count);
    end(f);
}

static void a_connection_closes_when_its_rig_has_left_or_has_another_name(void **state) {
    farm *f = begin(*state, POOL(8), 3);
    run(f, 10);
    assert_int_equal(open_lines(f), 4);
    f->mining = 2;
    stage_match(f->stage, &f->seats[1], "new", "");
    run(f, 10);
    assert_string_equal(login_of(f, 1), "W.new+9");
    assert_int_equal(open_lines(f), 5);
    run(f, WORKER_LINGER / SECOND);
    assert_int_equal(open_lines(f), 3);

    unsigned dials = f->stage->dials;
    stage_load(f->stage, *state, POOL(2));
    run(f, 10);
    assert_string_equal(login_of(f, 0), "W.r0+9");
    assert_string_equal(login_of(f, 1), "W.farm+9");
    assert_int_equal(f->stage->dials, dials);
    end(f);
}

static void one_lost_connection_disturbs_no_other_rig(void **state) {
    farm *f = begin(*state, POOL(8), 2);
    run(f, 10);
    stage *s = f->stage;
    connection_lost(f->seats[1].job->connection, "kicked", s->now);
    pools_review(&s->pools, s->now);
    assert_true(stage_dispatch(s, &f->seats[1], false).cancels[0].abort_now);
    assert_own_logins(f, 1);
    connection_lost(s->pools.items[0].connections[0], "it sent no share for long", s->now);
    pools_review(&s->pools, s->now);
    assert_null(stage_dispatch(s, &f->seats[0], false).lease);
    assert_int_equal(f->seats[0].records.newest->state, LEASE_RECORD_OPEN);
    run(f, 10);
    assert_own_logins(f, 2);
    end(f);
}

static void hundreds_of_owners_at_one_host_dial_in_turn(void **state) {
    enum { OWNERS = 200 };
    char *text = must_copy("{'pools': [{'url': 'f:1', 'coin': 'grin'}], 'owners': [");
    for (int i = 0; i < OWNERS; i++) {
        char *longer =
            must_format("%s{'name': 'o%d', 'pools': [{'url': 'p:%d', 'coin': 'grin'}]}%s", text, i,
                        1 + i % 3, i + 1 < OWNERS ? "," : "]}");
        free(text);
        text = longer;
    }
    farm *f = begin(*state, text, 0);
    run(f, 20);
    stage_load(f->stage, *state, text);
    run(f, OWNERS / 4 - 20);
    free(text);
    assert_int_equal(open_lines(f), OWNERS + 1);
    assert_in_range(f->most_dials_in_a_second, 4, 1 + DIAL_BURST + 4);
    end(f);
}

static void a_workers_name_holds_nothing_that_a_pool_acts_on(void **state) {
    (void)state;
    assert_string_equal(worker_name_of("Hall-b_07").text, "Hall-b_07");
    assert_string_equal(worker_name_of("r.x+500/a@b \"c\"").text, "r_x_500_a_b__c_");
    assert_string_equal(worker_name_of("5000").text, "rig5000");
    const char *alike[][2] = {
        {"Zürich", "Zärich"},
        {"a-name-that-is-too-long-for-any-pool-1", "a-name-that-is-too-long-for-any-pool-2"}};
    for (size_t i = 0; i < COUNT_OF(alike); i++) {
        const worker_name name = worker_name_of(alike[i][0]);
        assert_string_not_equal(name.text, worker_name_of(alike[i][1]).text);
        assert_int_equal(strspn(name.text, "abcdefghijklmnopqrstuvwxyzZ0123456789-_"),
                         strlen(name.text));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(rigs_get_connections_at_a_pace_up_to_the_cap_and_repeat_no_nonce),
        scratch_test(a_connection_closes_when_its_rig_has_left_or_has_another_name),
        scratch_test(one_lost_connection_disturbs_no_other_rig),
        scratch_test(hundreds_of_owners_at_one_host_dial_in_turn),
        cmocka_unit_test(a_workers_name_holds_nothing_that_a_pool_acts_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
