/* The solver of the algorithms with a dataset, with Ethash's and KawPow's toys on PoCL. */
#include <sodium.h>
#include <stdlib.h>

#include "common/hex.h"
#include "common/number.h"
#include "kernels/solver.h"
#include "pow/ethash.h"
#include "pow/kawpow.h"
#include "pow/words.h"
#include "tests/unit/kernels/driver.h"
#include "tests/unit/kernels/solving.h"
#include "tests/unit/support.h"

static const algorithm *const ethash_toy = &ethash_algorithms[ETHASH_TOY];
static const algorithm *const kawpow_toy = &kawpow_algorithms[KAWPOW_TOY];

typedef struct {
    const algorithm *alg;
    device dev;
    driver_habits *driver;
    solver *s;
    lease work;
    solution solutions[512];
    size_t count;
    bool waited_for_dataset;
} mining;

static mining *begin(const algorithm *alg) {
    mining *m = test_calloc(1, sizeof *m);
    m->alg = alg;
    m->driver = driver_reset(&m->dev);
    m->dev.local_memory = 32768;
    error err;
    assert_true(alg->lay_out(NULL, (const uint8_t[32]){"any header"}, 32, &m->work.header, &err));
    m->work.last = 7;
    m->work.target = u256_max();
    return m;
}

static void end(mining *m) {
    solver_close(&m->s);
    test_free(m);
}

static void keep(void *context, const solution *result) {
    mining *m = context;
    assert_true(m->count < sizeof m->solutions / sizeof *m->solutions);
    m->solutions[m->count++] = *result;
}

static checked verified(const mining *m, const solution *result) {
    checked out;
    assert_int_equal(solver_verify(m->s, &m->work.header, result, NULL, &out), VERIFY_OK);
    return out;
}

static solver_progress search_at(mining *m, uint32_t height) {
    m->work.header.height = height;
    m->count = 0;
    m->waited_for_dataset = false;
    assert_true(solver_add(m->s, &m->work));
    solver_progress now;
    do {
        now = solving_step(m->s, (solution_sink){keep, m});
        m->waited_for_dataset |= now.preparing && strcmp(now.preparing, "dataset") == 0;
    } while (!now.idle);
    return now;
}

/* Every nonce wins, and its mix is the verifier's. */
static solver_progress mine_at(mining *m, uint32_t height) {
    const solver_progress now = search_at(m, height);
    assert_int_equal(m->count, m->work.last - m->work.first + 1);
    for (size_t i = 0; i < m->count; i++)
        verified(m, &m->solutions[i]);
    return now;
}

static void assert_fails(mining *m, uint32_t height, const char *message) {
    m->work.header.height = height;
    assert_true(solver_add(m->s, &m->work));
    error err;
    while (solver_step(m->s, &(solution_sink){keep, m}, &err))
        assert_false(solver_get_progress(m->s).idle);
    assert_contains(err.text, message);
}

static uint64_t nonce_of(const json_t *text) {
    uint8_t bytes[8];
    size_t size;
    error err;
    assert_true(hex_decode(json_string_value(text), bytes, sizeof bytes, &size, &err));
    return load_be64(bytes);
}

static void check_scan(mining *m, const json_t *scan) {
    vector_bytes(scan, "header_hash", m->work.header.bytes, HEADER_HASH_SIZE);
    vector_bytes(scan, "target", m->work.target.bytes, sizeof m->work.target);
    m->work.first = nonce_of(json_object_get(scan, "first_nonce"));
    m->work.last = nonce_of(json_object_get(scan, "last_nonce"));
    search_at(m, (uint32_t)vector_number(json_object_get(scan, "height")));
    const json_t *winners = json_object_get(scan, "winners");
    assert_int_equal(m->count, json_array_size(winners));
    for (size_t i = 0; i < m->count; i++) {
        assert_int_equal(m->solutions[i].nonce, nonce_of(json_array_get(winners, i)));
        verified(m, &m->solutions[i]);
    }
}

static void check_scans(const algorithm *alg, const char *file, const char *plan,
                        uint64_t largest_buffer) {
    json_t *vectors = vectors_load(file);
    const json_t *scans = json_object_get(vectors, "scans");
    mining *m = begin(alg);
    m->dev.largest_buffer = largest_buffer;
    solving_open(&m->s, alg, &m->dev, (solver_options){.plan = plan});
    assert_true(json_array_size(scans) > 0);
    for (size_t i = 0; i < json_array_size(scans); i++)
        check_scan(m, json_array_get(scans, i));
    end(m);
    json_decref(vectors);
}

static void the_toy_scans_give_exactly_their_winners(void **state) {
    (void)state;
    check_scans(ethash_toy, "ethash.json", "64x8", GIB);
    check_scans(kawpow_toy, "kawpow.json", "128x2", GIB);
}

static void also_across_eight_buffers(void **state) {
    (void)state;
    check_scans(ethash_toy, "ethash.json", "128x4", 100000);
    json_t *vectors = vectors_load("kawpow.json");
    mining *m = begin(kawpow_toy);
    m->dev.largest_buffer = 100000;
    solving_open(&m->s, m->alg, &m->dev, (solver_options){.plan = "256x1"});
    check_scan(m, json_array_get(json_object_get(vectors, "scans"), 0));
    assert_fails(m, 7500, "in at most 8 buffers");
    end(m);
    json_decref(vectors);
}

static epoch toy_epoch(const algorithm *alg, uint32_t height) {
    (void)alg;
    return kawpow_toy->dataset->epoch_at(kawpow_toy, height);
}

/* MeowPow has another program, and FiroPoW other padding. */
static void the_kin_agree_with_the_verifier(void **state) {
    (void)state;
    const unsigned variants[] = {MEOWPOW, FIROPOW};
    for (size_t i = 0; i < (getenv("ROOKERY_TEST_SLOW") ? 2 : 1); i++) {
        algorithm small = kawpow_algorithms[variants[i]];
        dataset_rules rules = *small.dataset;
        rules.epoch_at = toy_epoch;
        small.dataset = &rules;
        mining *m = begin(&small);
        solving_open(&m->s, m->alg, &m->dev, (solver_options){0});
        mine_at(m, 17);
        end(m);
    }
}

static void the_next_period_is_compiled_ahead_and_the_last_is_kept(void **state) {
    (void)state;
    mining *m = begin(kawpow_toy);
    solving_open(&m->s, m->alg, &m->dev, (solver_options){0});
    mine_at(m, 2);
    while (m->driver->source_builds < 3) /* the builder, and periods 0 and 1 */
        clock_sleep(MILLISECOND);
    mine_at(m, 3);
    mine_at(m, 2);
    solver_close(&m->s);
    assert_int_equal(m->driver->source_builds, 4);
    end(m);
}

static void the_whole_target_and_the_whole_nonce_count(void **state) {
    (void)state;
    mining *m = begin(ethash_toy);
    solving_open(&m->s, m->alg, &m->dev, (solver_options){0});
    m->work.first = UINT64_MAX - 299;
    m->work.last = UINT64_MAX;
    assert_int_equal(search_at(m, 0).finished, 300);
    assert_int_equal(m->count, 300);
    assert_true(m->solutions[299].nonce == UINT64_MAX);

    /* A pool's prefix stays in the header, and the rest of the nonce is searched. */
    store_be32(m->work.header.bytes + HEADER_HASH_SIZE, 0xa2eea0cf);
    m->work.header.nonce[0] = (field){HEADER_HASH_SIZE + 4, 4, true};
    m->work.first = m->work.last = UINT32_MAX;
    mine_at(m, 0);
    assert_int_equal(m->solutions[0].nonce, UINT32_MAX);
    m->work.target = verified(m, &m->solutions[0]).score;
    mine_at(m, 0);
    assert_true(m->work.target.bytes[31]-- > 0);
    search_at(m, 0);
    assert_int_equal(m->count, 0);
    end(m);
}

static void a_pool_may_change_between_epochs(void **state) {
    (void)state;
    const uint32_t heights[] = {29999, 30000, 29999, 30000, 0, 30001};
    const unsigned with_room[] = {1, 2, 3, 3, 3, 3};
    mining *m = begin(ethash_toy);
    for (int cramped = 0; cramped < 3; cramped++) {
        const uint64_t cap = cramped == 1 ? solver_min_memory_at(m->alg, &m->dev, 30000) : 0;
        m->driver->free_bytes = cramped == 2 ? 900000 : 0;
        solving_open(&m->s, m->alg, &m->dev, (solver_options){.memory_cap = cap});
        for (unsigned i = 0; i < (cramped ? 4 : 6); i++)
            assert_int_equal(mine_at(m, heights[i]).datasets_built, cramped ? i + 1 : with_room[i]);
    }
    assert_int_equal(m->driver->refusals, 1);
    end(m);
}

static void a_dataset_that_does_not_fit_is_refused(void **state) {
    (void)state;
    mining *m = begin(ethash_toy);
    const solver_options options = {.memory_cap = solver_min_memory(m->alg, &m->dev)};
    solving_open(&m->s, m->alg, &m->dev, options);
    assert_fails(m, 30000, "ethash-toy needs 1.7 MiB in epoch 1 and 1.6 MiB is available");
    assert_int_equal(solver_get_failure(m->s), SOLVER_TOO_FULL);
    solving_open(&m->s, m->alg, &m->dev, options);
    assert_fails(m, UINT32_MAX, "the height 4294967295 is beyond");

    const algorithm *kawpow = &kawpow_algorithms[KAWPOW];
    const device gpu = {.memory_bytes = 8 * GIB, .compute_units = 30};
    const uint64_t height = solver_outgrown_at(kawpow, &gpu, 0, 4700000);
    assert_true(solver_min_memory_at(kawpow, &gpu, height - 1) <= 8 * GIB);
    assert_in_range(solver_min_memory_at(kawpow, &gpu, height), 8 * GIB + 1, 9 * GIB);
    assert_int_equal(solver_outgrown_at(kawpow, &gpu, 6 * GIB, 4700000), 4700000);
    assert_true(solver_outgrown_at(&kawpow_algorithms[FIROPOW], &gpu, 0, 1300000) == UINT64_MAX);
    end(m);
}

static void a_rebuild_is_shown_and_checked(void **state) {
    (void)state;
    mining *m = begin(ethash_toy);
    solving_open(&m->s, m->alg, &m->dev, (solver_options){0});
    error err;
    assert_true(solver_self_test(m->s, &err));
    assert_int_equal(mine_at(m, 0).datasets_built, 0);
    assert_false(m->waited_for_dataset);
    solver_rebuild(m->s);
    assert_int_equal(mine_at(m, 0).datasets_built, 1);
    assert_true(m->waited_for_dataset);
    m->driver->spoils_items = true;
    solver_rebuild(m->s);
    assert_fails(m, 0, "built row 0 of the dataset wrong");
    end(m);
}

static void check_at_once(void *context, const solution *result) {
    verified(context, result);
}

/* Returns the plan that won. */
static const char *mine_until_tuned(mining *m) {
    m->dev.kind = DEVICE_DISCRETE;
    m->dev.largest_group = 128;
    /* The first launches are sized for a GPU, and would take a CPU seconds. */
    solving_open(&m->s, m->alg, &m->dev, (solver_options){.launch_time = MILLISECOND / 4});
    m->work.last = UINT64_MAX;
    m->work.target = (u256){{0, 0x20}};
    assert_true(solver_add(m->s, &m->work));
    solver_progress now;
    do
        now = solving_step(m->s, (solution_sink){check_at_once, m});
    while (now.tuning);
    assert_true(now.finished > 0);
    return now.plan;
}

static void a_gpu_times_its_plans_while_it_mines(void **state) {
    (void)state;
    mining *m = begin(ethash_toy);
    mine_until_tuned(m);
    assert_int_equal(m->driver->source_builds, 3); /* the builder, and the two plans that suit */

    error err;
    assert_null(solver_open(m->alg, &m->dev, &(solver_options){.plan = "256x2"}, &err));
    assert_contains(err.text, "it has 64x8, 128x4");
    end(m);
}

static void a_plan_that_is_wrong_or_refused_is_skipped(void **state) {
    (void)state;
    for (int refuses = 0; refuses < 2; refuses++) {
        mining *m = begin(ethash_toy);
        m->driver->skips_nonces = !refuses;
        m->driver->refuses_groups = refuses;
        assert_string_equal(mine_until_tuned(m), "64x8");
        end(m);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_toy_scans_give_exactly_their_winners),
        cmocka_unit_test(also_across_eight_buffers),
        cmocka_unit_test(the_kin_agree_with_the_verifier),
        cmocka_unit_test(the_next_period_is_compiled_ahead_and_the_last_is_kept),
        cmocka_unit_test(the_whole_target_and_the_whole_nonce_count),
        cmocka_unit_test(a_pool_may_change_between_epochs),
        cmocka_unit_test(a_dataset_that_does_not_fit_is_refused),
        cmocka_unit_test(a_rebuild_is_shown_and_checked),
        cmocka_unit_test(a_gpu_times_its_plans_while_it_mines),
        cmocka_unit_test(a_plan_that_is_wrong_or_refused_is_skipped),
    };
    return sodium_init() < 0 ? 1 : cmocka_run_group_tests(tests, NULL, NULL);
}
