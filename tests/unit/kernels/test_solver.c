/* The solver on PoCL, where a GPU would be small, full or sick. */
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "common/number.h"
#include "kernels/opencl/api.h"
#include "kernels/solver.h"
#include "tests/unit/kernels/driver.h"
#include "tests/unit/kernels/solving.h"
#include "tests/unit/support.h"

/* The 15-bit sets have their first cycles among the NONCES that follow the first SKIPPED. */
enum { SKIPPED = 80, NONCES = 48, ALL_NONCES = 2000 };

typedef struct {
    const algorithm *alg;
    lease work;
    uint64_t first;                                   /* the set's first nonce */
    unsigned expected[ALL_NONCES], found[ALL_NONCES]; /* cycles at each nonce from there */
    device dev;
    driver_habits *driver;
    solver *s;
} bench;

/* Takes NONCES or ALL_NONCES of one of the solution sets. */
static void load_set(bench *b, size_t number, const char *name, uint64_t count) {
    error err;
    b->alg = algorithm_find(name, &err);
    json_t *vectors = vectors_load("cuckoo.json");
    const json_t *set = json_array_get(json_object_get(vectors, "solution_sets"), number);
    assert_contains(vector_text(set, "name"), name);
    uint8_t bytes[HEADER_CAPACITY];
    size_t size = vector_bytes(set, "pre_pow", bytes, sizeof bytes);
    b->first = vector_number(json_object_get(set, "first_nonce"));
    const uint64_t first = b->first + (count == NONCES ? SKIPPED : 0);
    b->work = (lease){.id = 1, .first = first, .last = first + count - 1, .target = u256_max()};
    assert_true(b->alg->lay_out(vector_text(set, "layout"), bytes, size, &b->work.header, &err));
    sodium_memzero(b->expected, sizeof b->expected);
    const json_t *solutions = json_object_get(set, "solutions");
    unsigned cycles = 0;
    for (size_t i = 0; i < json_array_size(solutions); i++) {
        uint64_t nonce = vector_number(json_object_get(json_array_get(solutions, i), "nonce"));
        if (nonce - first < count)
            cycles += ++b->expected[nonce - b->first];
    }
    assert_true(cycles > 0);
    json_decref(vectors);
}

static int set_up(void **state) {
    bench *b = test_calloc(1, sizeof *b);
    b->driver = driver_reset(&b->dev);
    load_set(b, 0, "cuckatoo15", NONCES);
    *state = b;
    return 0;
}

static int tear_down(void **state) {
    solver_close(&((bench *)*state)->s);
    test_free(*state);
    return 0;
}

static void open_with(bench *b, solver_options options) {
    solving_open(&b->s, b->alg, &b->dev, options);
}

static void take(void *context, const solution *result) {
    bench *b = context;
    checked out;
    assert_int_equal(result->lease, b->work.id);
    assert_int_equal(
        algorithm_verify(b->alg, &b->work.header, result->nonce, result->proof, NULL, &out),
        VERIFY_OK);
    b->found[result->nonce - b->first]++;
}

static solver_progress step(bench *b) {
    return solving_step(b->s, (solution_sink){take, b});
}

static solver_progress search(bench *b) {
    sodium_memzero(b->found, sizeof b->found);
    return solving_search(b->s, &b->work, (solution_sink){take, b});
}

static void assert_finds_all(bench *b) {
    assert_int_equal(search(b).overflows, 0);
    assert_memory_equal(b->found, b->expected, sizeof b->found);
}

/* Of the graphs with a cycle, searches each `stride`th from the one at `offset`. */
static void assert_finds_cycles(bench *b, const char *plan, size_t offset, size_t stride) {
    open_with(b, (solver_options){.plan = plan});
    for (uint64_t nonce = 0, graphs = 0; nonce < ALL_NONCES; nonce++) {
        if (b->expected[nonce] == 0 || graphs++ % stride != offset)
            continue;
        b->work.first = b->work.last = b->first + nonce;
        assert_int_equal(search(b).overflows, 0);
        assert_int_equal(b->found[nonce], b->expected[nonce]);
    }
}

static const char *const plans[] = {"wide", "narrow", "slim", "lean", "tight", "tiny"};

/* tests/solver/test_cycles.py searches graphs without a cycle too. */
static void every_plan_finds_every_cycle_of_15_bits(void **state) {
    bench *b = *state;
    load_set(b, 0, "cuckatoo15", ALL_NONCES);
    for (size_t i = 0; i < COUNT_OF(plans); i++)
        assert_finds_cycles(b, plans[i], 0, 1);
    load_set(b, 1, "cuckaroo15", ALL_NONCES);
    assert_finds_cycles(b, "wide", 0, 1);
}

static void between_them_the_plans_find_every_cycle_of_19_bits(void **state) {
    bench *b = *state;
    load_set(b, 2, "cuckatoo19", ALL_NONCES);
    for (size_t i = 0; i < COUNT_OF(plans); i++)
        assert_finds_cycles(b, plans[i], i, COUNT_OF(plans));
    for (size_t set = 3; set <= 4; set++) {
        load_set(b, set, "cuckaroo19", ALL_NONCES);
        assert_finds_cycles(b, "wide", 0, 1);
    }
}

static void pose_as_gpu(bench *b, uint32_t local_memory) {
    b->dev.kind = DEVICE_DISCRETE;
    b->dev.local_memory = local_memory;
    b->dev.largest_group = 256;
}

/* The same tiles as on a GPU, in an arena of several buffers. */
static void it_runs_within_a_gpus_limits(void **state) {
    bench *b = *state;
    b->dev.largest_buffer = 128 * 1024ULL;
    for (uint32_t local_memory = 32768; local_memory <= 49152; local_memory += 16384) {
        pose_as_gpu(b, local_memory);
        open_with(b, (solver_options){.plan = "slim"});
        assert_finds_all(b);
    }
}

static void it_seeds_in_several_passes_when_memory_is_short(void **state) {
    bench *b = *state;
    for (int cuckaroo = 0; cuckaroo <= 1; cuckaroo++) {
        load_set(b, cuckaroo, cuckaroo ? "cuckaroo15" : "cuckatoo15", NONCES);
        uint64_t least = solver_min_memory(b->alg, &b->dev);
        open_with(b, (solver_options){.plan = cuckaroo ? "wide" : "tight", .memory_cap = least});
        const solver_progress progress = solver_get_progress(b->s);
        assert_true(progress.memory_bytes <= least);
        assert_true(strtol(strchr(progress.plan, ',') + 1, NULL, 10) > (cuckaroo ? 1 : 3));
        assert_finds_all(b);
    }
}

static void it_backs_off_when_memory_is_refused(void **state) {
    bench *b = *state;
    pose_as_gpu(b, 32768);
    open_with(b, (solver_options){0});
    uint64_t wanted = solver_get_progress(b->s).memory_bytes;
    solver_close(&b->s);
    const cl_int late[] = {0, CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_RESOURCES};
    for (size_t i = 0; i < COUNT_OF(late); i++) {
        *b->driver = (driver_habits){.free_bytes = wanted, .late_refusal = late[i]};
        open_with(b, (solver_options){0});
        assert_true(b->driver->refusals > 0);
        assert_true(solver_get_progress(b->s).memory_bytes < wanted);
        assert_finds_all(b);
        solver_close(&b->s);

        b->driver->free_bytes = 1;
        error err;
        solver_refusal why = SOLVER_FAULTY;
        assert_null(solver_open(b->alg, &b->dev, &(solver_options){.refusal = &why}, &err));
        assert_contains(err.text, "of the GPU's memory is free");
        bool unclear = late[i] == CL_OUT_OF_RESOURCES;
        assert_int_equal(strstr(err.text, "or a kernel crashed") != NULL, unclear);
        assert_int_equal(why, unclear ? SOLVER_FAULTY : SOLVER_TOO_FULL);
    }
}

static void it_keeps_to_what_a_driver_says_is_free(void **state) {
    bench *b = *state;
    pose_as_gpu(b, 32768);
    open_with(b, (solver_options){0});
    uint64_t wanted = solver_get_progress(b->s).memory_bytes;
    solver_close(&b->s);
    b->dev.free_bytes = 1;
    open_with(b, (solver_options){0});
    assert_true(solver_get_progress(b->s).memory_bytes < wanted);
    assert_int_equal(b->driver->refusals, 0);
}

static void a_forced_plan_lacks_memory_only_if_it_fits_the_empty_gpu(void **state) {
    bench *b = *state;
    pose_as_gpu(b, 32768);
    b->alg = algorithm_find("cuckatoo32", &(error){""});
    b->dev.largest_buffer = 4 * GIB;
    b->dev.free_bytes = 10 * GIB;
    static const struct {
        uint64_t memory, cap;
        solver_refusal why;
    } cases[] = {{80 * GIB, 0, SOLVER_TOO_FULL},
                 {12 * GIB, 0, SOLVER_FAULTY},
                 {80 * GIB, 12 * GIB, SOLVER_FAULTY}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        b->dev.memory_bytes = cases[i].memory;
        error err;
        solver_refusal why = SOLVER_UNKNOWN_PLAN;
        const solver_options options = {
            .memory_cap = cases[i].cap, .plan = "wide", .refusal = &why};
        assert_null(solver_open(b->alg, &b->dev, &options, &err));
        assert_contains(err.text, "the plan wide does not fit");
        assert_int_equal(why, cases[i].why);
    }
}

static void full_buckets_are_counted(void **state) {
    bench *b = *state;
    b->work.last = b->work.first + 9;
    for (int fine = 0; fine <= 1; fine++) {
        *b->driver = (driver_habits){.shrinks_fine = fine, .shrinks_coarse = !fine};
        open_with(b, (solver_options){0});
        solver_progress progress = search(b);
        assert_int_equal(progress.finished, 10);
        assert_in_range(progress.overflows / 10, 32768 / 4, 32768);
    }
}

static void the_self_test_catches_a_sick_gpu(void **state) {
    bench *b = *state;
    error err;
    open_with(b, (solver_options){0});
    assert_true(solver_self_test(b->s, &err));
    assert_int_equal(solver_get_progress(b->s).finished, 0);
    b->driver->garbles_keys = true;
    assert_false(solver_self_test(b->s, &err));
    assert_contains(err.text, "missed a known result");
}

/* An abandoned graph leaves its counters and buckets in any state. */
static void cancelling_loses_nothing_of_other_leases(void **state) {
    bench *b = *state;
    open_with(b, (solver_options){.plan = "tight"});
    const lease endless = {.id = 2, .last = UINT64_MAX, .header = b->work.header};
    for (int now = 0; now <= 1; now++) {
        assert_true(solver_add(b->s, &endless));
        assert_false(step(b).idle);
        solver_progress before = solver_get_progress(b->s);
        solver_cancel(b->s, endless.id, now);
        assert_finds_all(b);
        solver_progress after = solver_get_progress(b->s);
        assert_int_equal(after.aborts, now);
        assert_int_equal(after.finished - before.finished == NONCES, now);
    }
}

/* Searches the graph with the first cycle, after another graph. With `misled`, a cancelled lease
 * stood between the two when the first began. */
static void search_behind_another(bench *b, bool misled) {
    uint64_t nonce = 0;
    while (b->expected[nonce] == 0)
        nonce++;
    lease before = {.id = 2, .first = 5000, .last = 5000, .header = b->work.header};
    assert_true(solver_add(b->s, &before));
    if (misled) {
        assert_true(
            solver_add(b->s, &(lease){.id = 3, .last = UINT64_MAX, .header = b->work.header}));
        step(b);
        solver_cancel(b->s, 3, true);
    }
    b->work.first = b->work.last = b->first + nonce;
    assert_int_equal(search(b).overflows, 0);
    assert_int_equal(b->found[nonce], b->expected[nonce]);
}

static void a_graph_seeds_the_next_if_that_is_known(void **state) {
    bench *b = *state;
    load_set(b, 2, "cuckatoo19", ALL_NONCES);
    for (int narrow = 0; narrow <= 1; narrow++) {
        open_with(b, (solver_options){.plan = narrow ? "narrow" : "wide"});
        b->driver->seeders = 0;
        search_behind_another(b, false);
        assert_true(b->driver->seeders > 0);
        search_behind_another(b, true);
    }
}

static void two_graphs_at_once_keep_apart(void **state) {
    bench *b = *state;
    open_with(b, (solver_options){.plan = "serial"});
    const uint64_t one = solver_get_progress(b->s).memory_bytes;
    open_with(b, (solver_options){.plan = "graphs=2"});
    assert_int_equal(solver_get_progress(b->s).memory_bytes, 2 * one);
    assert_finds_all(b);
    search_behind_another(b, true);
}

static void later_passes_skip_the_edges_that_are_done(void **state) {
    bench *b = *state;
    const uint64_t least = solver_min_memory(b->alg, &b->dev);
    open_with(b, (solver_options){.memory_cap = least});
    assert_finds_all(b);
    assert_true(b->driver->done_bitmaps > 0);
}

/* Round 1 defers them in one kernel, and round 2 in another. */
static void a_deferred_edge_is_seeded_later(void **state) {
    bench *b = *state;
    load_set(b, 2, "cuckatoo19", ALL_NONCES);
    const uint64_t cap = solver_min_memory(b->alg, &b->dev) * 122 / 100;
    open_with(b, (solver_options){.memory_cap = cap});
    search_behind_another(b, false);
    assert_true(b->driver->deferred_passes[0] > 0 && b->driver->deferred_passes[1] > 0);
}

/* Then the recovery goes in slices, as the rest of a graph does, and an abort can cut it short. */
static void a_slow_device_recovers_only_graphs_with_suspects(void **state) {
    bench *b = *state;
    load_set(b, 2, "cuckatoo19", ALL_NONCES);
    open_with(b, (solver_options){0});
    search_behind_another(b, false);
    assert_int_equal(b->driver->recoveries, 1);
}

#define SOLVER_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        SOLVER_TEST(every_plan_finds_every_cycle_of_15_bits),
        SOLVER_TEST(between_them_the_plans_find_every_cycle_of_19_bits),
        SOLVER_TEST(it_runs_within_a_gpus_limits),
        SOLVER_TEST(it_seeds_in_several_passes_when_memory_is_short),
        SOLVER_TEST(a_graph_seeds_the_next_if_that_is_known),
        SOLVER_TEST(two_graphs_at_once_keep_apart),
        SOLVER_TEST(later_passes_skip_the_edges_that_are_done),
        SOLVER_TEST(a_deferred_edge_is_seeded_later),
        SOLVER_TEST(a_slow_device_recovers_only_graphs_with_suspects),
        SOLVER_TEST(it_backs_off_when_memory_is_refused),
        SOLVER_TEST(it_keeps_to_what_a_driver_says_is_free),
        SOLVER_TEST(a_forced_plan_lacks_memory_only_if_it_fits_the_empty_gpu),
        SOLVER_TEST(full_buckets_are_counted),
        SOLVER_TEST(the_self_test_catches_a_sick_gpu),
        SOLVER_TEST(cancelling_loses_nothing_of_other_leases),
    };
    return sodium_init() < 0 ? 1 : cmocka_run_group_tests(tests, NULL, NULL);
}
