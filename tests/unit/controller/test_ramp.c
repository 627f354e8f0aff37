#include "tests/unit/support.h"

#include <stdlib.h>

#include "common/memory.h"
#include "controller/work/ramp.h"

enum { RIGS = 400, GPUS = 8, TICKS_PER_SECOND = SECOND / RAMP_TICK };

#define START (1000 * SECOND)

/* Stands in for dispatch(), with a pool that has work or not. Returns whether the GPU started. */
static bool serve(ramp *pace, rig *r, gpu *g, job *work, instant now) {
    bool starts = ramp_admit(pace, r, g, now);
    bool idle = !g->work->job;
    g->work->job = g->work->barred ? NULL : work;
    if (starts && g->work->job)
        ramp_take_turn(pace, r, now);
    return idle && g->work->job;
}

/* Returns how long it took all to start, having checked each second's starts. */
static duration start_farm(ramp *pace, rig *rigs, job *work, int farm_rate, instant start) {
    int earlier[TICKS_PER_SECOND][RIGS + 1] = {0}; /* the last is the farm's */
    int started[RIGS + 1] = {0};
    for (int tick = 0; tick < 1000; tick++) {
        int *before = earlier[tick % TICKS_PER_SECOND];
        for (size_t i = 0; i < RIGS * GPUS; i++) {
            rig *r = &rigs[i / GPUS];
            bool began = serve(pace, r, r->gpus[i % GPUS], work, start + tick * RAMP_TICK);
            started[i / GPUS] += began;
            started[RIGS] += began;
        }
        for (size_t i = 0; i <= RIGS; i++) {
            assert_in_range(started[i] - before[i], 0, i < RIGS ? 1 : farm_rate);
            before[i] = started[i];
        }
        if (started[RIGS] == RIGS * GPUS)
            return tick * RAMP_TICK;
    }
    return NEVER;
}

static int serve_all(ramp *pace, rig *rigs, job *work, instant now) {
    int started = 0;
    for (size_t i = 0; i < RIGS * GPUS; i++)
        started += serve(pace, &rigs[i / GPUS], rigs[i / GPUS].gpus[i % GPUS], work, now);
    return started;
}

static void start_and_outlast_outages(duration farm_ramp, int farm_rate, duration least) {
    rig *rigs = must_alloc(RIGS, sizeof *rigs);
    gpu *gpus = must_alloc(RIGS * GPUS, sizeof *gpus);
    for (size_t i = 0; i < RIGS * GPUS; i++) {
        gpus[i].work = must_alloc(1, sizeof(gpu_work));
        gpus[i].work->engaged_until = NEVER;
        rigs[i / GPUS].gpus[i % GPUS] = &gpus[i];
    }
    job work = {0};
    ramp pace = {0};
    ramp_configure(&pace, &(config){.farm_ramp = farm_ramp, .rig_ramp = SECOND}, RIGS * GPUS);
    const duration most = least + (GPUS + 1) * SECOND;

    assert_in_range(start_farm(&pace, rigs, &work, farm_rate, START), least, most);
    serve_all(&pace, rigs, NULL, 2 * START);
    assert_int_equal(serve_all(&pace, rigs, &work, 2 * START + SECOND), RIGS * GPUS);
    serve_all(&pace, rigs, NULL, 3 * START);
    assert_in_range(start_farm(&pace, rigs, &work, farm_rate, 3 * START + RAMP_WARM_TIME), least,
                    most);
    for (size_t i = 0; i < RIGS * GPUS; i++)
        free(gpus[i].work);
    free(gpus);
    free(rigs);
}

static void no_more_start_than_configured_also_after_an_outage(void **state) {
    (void)state;
    start_and_outlast_outages(SECOND / 200, 200, 15 * SECOND);
}

static void by_default_a_large_farm_takes_half_a_minute(void **state) {
    (void)state;
    start_and_outlast_outages(0, RIGS * GPUS / 30 + 1, 29 * SECOND);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_more_start_than_configured_also_after_an_outage),
        cmocka_unit_test(by_default_a_large_farm_takes_half_a_minute),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
