/* Tuning, on simulated GPUs. */
#include <sodium.h>
#include <sys/resource.h>

#include "common/file.h"
#include "kernels/batch/batcher.h"
#include "kernels/cuckoo/known.h"
#include "kernels/tuner.h"
#include "tests/unit/kernels/simulated_gpu.h"

enum { ABORTS = 30, LEASE = 1 };

static void other_gpus_choose_otherwise_and_the_result_is_kept(void **state) {
    rig *r = *state;
    assert_null(strstr(start(r, "cuckaroo29"), "items"));
    assert_true(gpu.graphs > 10);

    /* The result is for the model and the driver, so this change of habits goes unseen. */
    gpu.is.large_tiles = 1.2;
    strcpy(r->dev.id, "gpu1"); /* NOLINT(*.strcpy): it fits */
    assert_null(strstr(start(r, "cuckaroo29"), "items"));
    assert_in_range(gpu.graphs, 1, 2);

    r->dev.driver[0] = '2';
    assert_contains(start(r, "cuckaroo29"), "items=8");
    assert_contains(start(r, "cuckaroo29"), "items=8");
    assert_int_equal(gpu.graphs, 2);

    /* Dear launches call for fewer rounds. Its local memory has room for small tiles alone. */
    r->dev.model[0] = 's';
    r->dev.local_memory = 32768;
    gpu.is.launch_time = 1000;
    assert_contains(start(r, "cuckaroo29"), "rounds=36");
    assert_null(strstr(r->plan, "items"));
    assert_int_equal(gpu.items, 8);
}

/* The usual cause is another owner, but that would not stop root. */
static void a_folder_that_cannot_be_opened_does_not_stop_the_timing(void **state) {
    struct rlimit files;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &files), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, files.rlim_max}), 0);
    gpu.is.large_tiles = 1.2;
    const char *plan = start(*state, "cuckaroo29");
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &files), 0);
    assert_contains(plan, "items=8");
}

static void a_slow_gpu_stops_after_about_a_minute(void **state) {
    rig *r = *state;
    gpu.is = (traits){.slowness = 12, .large_tiles = 1.2, .launch_time = 10};
    assert_contains(start(r, "cuckatoo32"), "items=8");
    assert_in_range(r->took, 50 * SECOND, 75 * SECOND);
    assert_contains(start(r, "cuckatoo32"), "items=8");
    assert_int_equal(gpu.graphs, 2);
}

static void a_slow_compiler_leaves_the_time_for_the_trials(void **state) {
    gpu.is.launch_time = 1000;
    gpu.is.build_time = 60 * SECOND;
    assert_contains(start(*state, "cuckaroo29"), "rounds=36");
}

static void a_plan_that_loses_the_known_cycle_or_any_edge_is_not_taken(void **state) {
    rig *r = *state;
    gpu.is.large_tiles = 2;
    for (int fault = 0; fault < 2; fault++) {
        r->dev.driver[0]++;
        gpu.is.small_tiles_break = fault == 0;
        gpu.is.small_tiles_spill = fault == 1;
        assert_null(strstr(start(r, "cuckaroo29"), "items"));
    }
}

static void a_faster_variant_is_taken_only_if_its_hashes_are_right(void **state) {
    rig *r = *state;
    const algorithm *alg = algorithm_find("astrobwt", &(error){""});
    const lease known = batcher_known_answer(alg);
    void *scratch = algorithm_new_scratch();
    checked right;
    assert_int_equal(algorithm_verify(alg, &known.header, known.first, NULL, scratch, &right),
                     VERIFY_OK);
    free(scratch);
    gpu.digest = right.digest;
    gpu.is.large_tiles = 4;
    assert_contains(start(r, "astrobwt"), "items=8");
    r->dev.driver[0]++;
    gpu.is.small_tiles_break = true;
    assert_contains(start(r, "astrobwt"), "items=16");
}

static void a_kept_plan_that_no_longer_fits_gives_way_to_the_first(void **state) {
    rig *r = *state;
    r->dev.memory_bytes = 24 * GIB;
    gpu.is.second_queue = 0.9;
    assert_contains(start(r, "cuckaroo29"), "graphs=2");
    gpu.is.refuses_over = r->memory_bytes - GIB;
    assert_null(strstr(start(r, "cuckaroo29"), "graphs"));
}

static void a_gpu_whose_recovery_is_long_keeps_to_one_graph(void **state) {
    rig *r = *state;
    r->dev.memory_bytes = 24 * GIB;
    gpu.is.second_queue = 0.9;
    gpu.is.slowness = 8;
    assert_null(strstr(start(r, "cuckaroo29"), "graphs"));
}

static void ignore(void *context, const solution *result) {
    (void)context, (void)result;
}

/* Gives the solver a lease that it will not finish. */
static void add_lease(solver *s, const algorithm *alg) {
    lease work = cuckoo_known_answer(alg);
    work.id = LEASE;
    work.last = UINT32_MAX;
    assert_true(solver_add(s, &work));
}

static solver *begin_mining(rig *r, const algorithm *alg) {
    solver *s = solver_open(alg, &r->dev, &r->options, &(error){""});
    assert_non_null(s);
    add_lease(s, alg);
    return s;
}

static void step(solver *s) {
    assert_true(solver_step(s, &(solution_sink){ignore, NULL}, &(error){""}));
}

static void mine_for(solver *s, duration time) {
    for (const instant end = gpu.now + time; gpu.now < end;)
        step(s);
}

/* The most work that is queued while it mines, which an abort would wait for. */
static duration most_queued(rig *r, const char *plan) {
    r->options.plan = plan;
    solver *s = begin_mining(r, algorithm_find("cuckaroo29", &(error){""}));
    for (int second = 0; second < 3; second++) {
        gpu.most_queued = 0;
        mine_for(s, SECOND);
    }
    solver_close(&s);
    return gpu.most_queued;
}

static void two_graphs_queue_twice_the_work_unless_recovery_is_long(void **state) {
    rig *r = *state;
    r->dev.memory_bytes = 24 * GIB;
    gpu.is.slowness = 1;
    assert_in_range(most_queued(r, "graphs=1"), 20 * MILLISECOND, 36 * MILLISECOND);
    assert_in_range(most_queued(r, "graphs=2"), 44 * MILLISECOND, 60 * MILLISECOND);
    gpu.is.slowness = 8;
    assert_in_range(most_queued(r, "graphs=2"), 20 * MILLISECOND, 60 * MILLISECOND);
}

static duration slowest_abort(rig *r, const char *name) {
    const algorithm *alg = algorithm_find(name, &(error){""});
    solver *s = begin_mining(r, alg);
    const instant began = gpu.now;
    while (solver_get_progress(s).finished == 0)
        step(s);
    const duration graph = gpu.now - began;
    for (int i = 0; i < ABORTS; i++) {
        mine_for(s, graph * i / ABORTS);
        solver_cancel(s, LEASE, true);
        while (!solver_get_progress(s).idle)
            step(s);
        add_lease(s, alg);
    }
    const duration slowest = solver_get_progress(s).slowest_abort;
    solver_close(&s);
    return slowest;
}

/* The aborts are spread evenly over a graph that has a cycle, and so some meet its recovery. */
static void an_abort_takes_under_100_ms_on_gpus_large_and_small(void **state) {
    rig *r = *state;
    static const unsigned compute_units[] = {132, 84, 28};
    static const double slowness[] = {1, 2.5, 8};
    r->dev.memory_bytes = 24 * GIB;
    r->options.plan = "graphs=1";
    gpu.is.finds_cycles = true;
    for (size_t i = 0; i < COUNT_OF(slowness); i++) {
        r->dev.compute_units = compute_units[i];
        gpu.is.slowness = slowness[i];
        assert_in_range(slowest_abort(r, "cuckatoo32"), MILLISECOND, 100 * MILLISECOND);
    }
}

/* It runs on one queue. */
static void profiling_keeps_no_plan(void **state) {
    rig *r = *state;
    r->dev.memory_bytes = 24 * GIB;
    gpu.is.second_queue = 0.9;
    r->options.profile = true;
    start(r, "cuckaroo29");
    r->options.profile = false;
    assert_contains(start(r, "cuckaroo29"), "graphs=2");
}

/* The other plans fail too then, through no fault of theirs. */
static void a_plan_that_crashes_the_gpu_costs_only_itself(void **state) {
    rig *r = *state;
    gpu.is.small_tiles_crash = true;
    gpu.is.launch_time = 1000;
    error err;
    for (int attempt = 0; attempt < 2; attempt++)
        assert_null(solver_open(algorithm_find("cuckaroo29", &err), &r->dev, &r->options, &err));
    assert_contains(start(r, "cuckaroo29"), "rounds=36");
    assert_null(strstr(r->plan, "items"));
}

static void test_sizes_cpus_and_given_plans_are_not_timed(void **state) {
    rig *r = *state;
    start(r, "cuckatoo19");
    assert_int_equal(gpu.graphs, 1);
    r->options.plan = "rounds=40,lean,items=8,batches=16,serial";
    assert_contains(start(r, "cuckatoo31"), "lean, ");
    assert_contains(r->plan, "items=8,rounds=40,batches=16");
    assert_int_equal(gpu.graphs, 1);
    r->options.plan = "items=12,rounds=41,batches=1";
    assert_contains(start(r, "cuckatoo31"), "items=8,rounds=42,batches=4");

    error err;
    r->options.plan = "lean,slim";
    assert_null(solver_open(algorithm_find("cuckatoo31", &err), &r->dev, &r->options, &err));
    assert_contains(err.text, "items=8 to 16, wide or narrow or slim or lean or tight or tiny, "
                              "serial, graphs=1 to 2, rounds=34 to 100, batches=1 to 64");
    r->options.plan = NULL;
    r->dev.kind = DEVICE_CPU;
    start(r, "cuckatoo29");
    assert_int_equal(gpu.graphs, 0);
}

static const tuner_setting two_settings[] = {
    {"size", 1, 9, .timed = {1, 2, 3}}, {"less", .timed = {1, 2}, .later_is_better = true}, {0}};

static void begin_tuner(tuner *t, rig *r) {
    error err;
    assert_true(tuner_open(t, two_settings, algorithm_find("cn/0", &err), &r->dev, &r->options,
                           &(opencl_fault){.err = &err}));
    tuner_start(t, "source", GIB);
}

/* Each row is the trial's two values, and its rate. */
static void assert_trials(tuner *t, const unsigned (*trials)[3], size_t count) {
    for (size_t i = 0; i < count; i++) {
        assert_true(t->running);
        assert_memory_equal(t->trial.of, trials[i], 2 * sizeof *t->trial.of);
        tuner_judge(t, trials[i][2]);
    }
}

static void one_disturbed_timing_or_a_crash_decides_nothing(void **state) {
    rig *r = *state;
    tuner t;
    static const unsigned first[][3] = {{0, 0, 500}, {1, 0, 900}, {0, 0, 1000}};
    for (int attempt = 0; attempt < 2; attempt++) {
        begin_tuner(&t, r);
        assert_trials(&t, first, attempt == 0 ? COUNT_OF(first) : 1);
        assert_int_equal(t.trial.of[0], 2); /* and this one crashes */
        tuner_close(&t);
    }

    begin_tuner(&t, r);
    static const unsigned second[][3] = {{0, 0, 1000}, {3, 0, 1100}, {0, 0, 1000},
                                         {3, 1, 1090}, {3, 0, 1100}, {3, 2, 1080}};
    assert_trials(&t, second, COUNT_OF(second));
    assert_false(t.running);
    tuner_close(&t);

    begin_tuner(&t, r);
    char text[TUNER_TEXT_SIZE];
    assert_false(t.running);
    assert_string_equal(tuner_format(&t, &t.best, text), "size=3,less=1");
    uint32_t damaged[2 + TUNER_MAX_SETTINGS] = {1, 1, 7};
    assert_true(file_replace(t.path, damaged, sizeof damaged, 0600, &(error){""}));
    tuner_close(&t);

    begin_tuner(&t, r);
    assert_trials(&t, first, 1);
    tuner_close(&t);
}

/* As those with a dataset do, which mine meanwhile and so cannot wait for each other. */
static void gpus_that_time_at_once_do_not_spoil_the_result(void **state) {
    rig *r = *state;
    static const unsigned trials[][3] = {{0, 0, 100}, {1, 0, 300}, {0, 0, 100}, {2, 0, 100},
                                         {3, 0, 100}, {1, 1, 100}, {1, 2, 100}};
    tuner gpus[8];
    for (size_t i = 0; i < COUNT_OF(gpus); i++) {
        begin_tuner(&gpus[i], r);
        assert_trials(&gpus[i], trials, 1);
    }
    assert_trials(&gpus[0], trials + 1, COUNT_OF(trials) - 1);
    for (size_t i = 1; i < COUNT_OF(gpus); i++)
        assert_trials(&gpus[i], trials + 1, 3);
    for (size_t i = 0; i < COUNT_OF(gpus); i++)
        tuner_close(&gpus[i]);
    begin_tuner(gpus, r);
    assert_false(gpus->running);
    assert_int_equal(gpus->best.of[0], 1);
    tuner_close(gpus);
}

static double never_called(void *context, const tuner_choice *trial) {
    (void)context, (void)trial;
    fail();
    return 0;
}

static void a_gpu_that_hangs_in_a_trial_does_not_take_the_others_along(void **state) {
    rig *r = *state;
    tuner hung, other;
    begin_tuner(&hung, r);
    tuner_judge(&hung, 100);
    begin_tuner(&other, r);
    const instant began = gpu.now;
    tuner_finish(&other, never_called, NULL);
    assert_in_range(gpu.now - began, 0, 301 * SECOND);
    tuner_close(&other);
    tuner_close(&hung);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(other_gpus_choose_otherwise_and_the_result_is_kept),
        RIG_TEST(a_folder_that_cannot_be_opened_does_not_stop_the_timing),
        RIG_TEST(a_slow_gpu_stops_after_about_a_minute),
        RIG_TEST(a_slow_compiler_leaves_the_time_for_the_trials),
        RIG_TEST(a_plan_that_loses_the_known_cycle_or_any_edge_is_not_taken),
        RIG_TEST(a_faster_variant_is_taken_only_if_its_hashes_are_right),
        RIG_TEST(a_kept_plan_that_no_longer_fits_gives_way_to_the_first),
        RIG_TEST(a_gpu_whose_recovery_is_long_keeps_to_one_graph),
        RIG_TEST(two_graphs_queue_twice_the_work_unless_recovery_is_long),
        RIG_TEST(an_abort_takes_under_100_ms_on_gpus_large_and_small),
        RIG_TEST(profiling_keeps_no_plan),
        RIG_TEST(a_plan_that_crashes_the_gpu_costs_only_itself),
        RIG_TEST(test_sizes_cpus_and_given_plans_are_not_timed),
        RIG_TEST(one_disturbed_timing_or_a_crash_decides_nothing),
        RIG_TEST(gpus_that_time_at_once_do_not_spoil_the_result),
        RIG_TEST(a_gpu_that_hangs_in_a_trial_does_not_take_the_others_along),
    };
    return sodium_init() < 0 ? 1 : cmocka_run_group_tests(tests, NULL, NULL);
}
