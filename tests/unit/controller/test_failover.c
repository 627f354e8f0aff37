/* When a GPU changes pools, in simulated time. */
#include "tests/unit/support.h"

#include <string.h>

#include "tests/unit/controller/stage.h"

#define TICK (100 * MILLISECOND) /* the controller's */

enum { MAIN, SPARE };

/* Runs for at most that long, while both pools send jobs. Returns when the GPU has that pool's. */
static duration time_until_on(stage *s, gpu_work *gpu, const char *name, duration longest) {
    duration waited = 0;
    for (; waited < longest; waited += TICK, stage_run(s, TICK)) {
        for (size_t which = MAIN; which <= SPARE; which++) {
            stage_line *line = stage_line_of(s, which, 0);
            if (line && (!stage_newest_job(line) || waited % (5 * SECOND) == 0))
                stage_job(s, line, 7, (unsigned)(s->now / TICK), (unsigned)which, 64);
        }
        stage_dispatch(s, gpu, waited % (5 * SECOND) == 0);
        assert_non_null(gpu->job);
        if (strcmp(gpu->job->pool, name) == 0)
            break;
    }
    return waited;
}

static void an_unanswered_share_moves_the_farm_within_a_second_of_its_time_out(void **state) {
    (void)state;
    stage *s = stage_new("grin");
    gpu_work gpu = stage_gpu_work();
    const duration limit = s->pool_configs[MAIN].submit_timeout;
    assert_int_equal(time_until_on(s, &gpu, "main", SECOND), 0);
    unsigned dials = s->dials;
    stage_submit(s, stage_line_of(s, MAIN, 0), 1);
    assert_in_range(time_until_on(s, &gpu, "spare", 2 * limit), limit, limit + SECOND);
    assert_int_equal(s->dials, dials); /* the spare was logged in already */
    assert_true(s->verdicts == 1 && s->verdict == OUTCOME_UNANSWERED);
    gpu_work_clear(&gpu);
    stage_free(s);
}

static void only_a_pool_that_stays_up_wins_the_farm_back(void **state) {
    (void)state;
    stage *s = stage_new("grin");
    gpu_work gpu = stage_gpu_work();
    const duration failback = s->config.failback;
    time_until_on(s, &gpu, "main", SECOND);
    for (int flaps = 0; flaps < 10; flaps++) {
        connection_lost(stage_line_of(s, MAIN, 0)->caller, "gone", s->now);
        assert_int_equal(time_until_on(s, &gpu, "main", failback - SECOND), failback - SECOND);
    }
    assert_in_range(time_until_on(s, &gpu, "main", failback), SECOND, 2 * SECOND);
    gpu_work_clear(&gpu);
    stage_free(s);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_unanswered_share_moves_the_farm_within_a_second_of_its_time_out),
        cmocka_unit_test(only_a_pool_that_stays_up_wins_the_farm_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
