/* Autolykos2's kernels on PoCL, and the tables that change with every block. */
#include <sodium.h>
#include <stdlib.h>

#include "common/memory.h"
#include "common/number.h"
#include "pow/autolykos2.h"
#include "tests/unit/kernels/driver.h"
#include "tests/unit/kernels/solving.h"
#include "tests/unit/support.h"

/* The toy's table is small at HEIGHT and the three after it, and large at the four on each side. */
enum { MAX_FOUND = 128, NONCES = 24, HEIGHT = 1920000, SMALL_TABLE = 4093 * 32 };

static const algorithm *const toy = &autolykos2_algorithms[AUTOLYKOS2_TOY];

typedef struct {
    device dev;
    solver *s;
    solution found[MAX_FOUND];
    size_t found_count;
} bench;

/* The device is as small as common GPUs, with a cap that puts a table in several buffers. */
static int set_up(void **state) {
    bench *b = *state = test_calloc(1, sizeof *b);
    driver_reset(&b->dev);
    b->dev.local_memory = 32 * 1024;
    b->dev.largest_group = 256;
    b->dev.largest_buffer = 50000;
    return 0;
}

static int tear_down(void **state) {
    solver_close(&((bench *)*state)->s);
    test_free(*state);
    return 0;
}

static void keep(void *context, const solution *result) {
    bench *b = context;
    assert_true(b->found_count < MAX_FOUND);
    b->found[b->found_count++] = *result;
}

static solver_progress search(bench *b, const lease *work) {
    b->found_count = 0;
    return solving_search(b->s, work, (solution_sink){keep, b});
}

/* Half of the nonces win, so that one hash from another height's table soon shows. */
static lease lease_at(uint32_t height) {
    lease work = {.id = height, .first = 1000, .last = 1000 + NONCES - 1, .target = {{0x80}}};
    error err;
    assert_true(toy->lay_out(NULL, (const uint8_t[HEADER_HASH_SIZE]){"the same at all heights"},
                             HEADER_HASH_SIZE, &work.header, &err));
    work.header.height = height;
    return work;
}

/* Checks the solutions from `*next` on against the verifier's, and moves past them. */
static void assert_winners(const bench *b, const lease *work, size_t *next) {
    const size_t first = *next;
    for (uint64_t nonce = work->first; nonce <= work->last; nonce++) {
        checked out;
        assert_int_equal(epoch_verify(toy, NULL, &work->header, nonce, NULL, &out), VERIFY_OK);
        if (u256_compare(&out.score, &work->target) > 0)
            continue;
        assert_true(*next < b->found_count);
        assert_int_equal(b->found[*next].lease, work->id);
        assert_int_equal(b->found[(*next)++].nonce, nonce);
    }
    assert_true(*next > first);
}

/* Returns whether the table was whole already: the one slice was then the search. */
static bool check_height(bench *b, uint32_t height) {
    const lease work = lease_at(height);
    const uint64_t before = solver_get_progress(b->s).slices;
    const uint64_t slices = search(b, &work).slices - before;
    size_t next = 0;
    assert_winners(b, &work, &next);
    assert_int_equal(next, b->found_count);
    return slices == 1;
}

static solver_progress mine(bench *b, uint32_t height, uint64_t nonces) {
    lease work = lease_at(height);
    work.last = work.first + nonces - 1;
    work.target = (u256){{0}};
    return search(b, &work);
}

static void check_toy_scan(bench *b, const char *plan) {
    solving_open(&b->s, toy, &b->dev, (solver_options){.plan = plan});
    json_t *file = vectors_load("autolykos2.json");
    const json_t *scan = json_object_get(file, "toy"), *winners = json_object_get(scan, "winners");
    lease work = lease_at((uint32_t)vector_number(json_object_get(scan, "height")));
    work.first = strtoull(vector_text(scan, "first_nonce"), NULL, 16);
    work.last = strtoull(vector_text(scan, "last_nonce"), NULL, 16);
    vector_bytes(scan, "msg", work.header.bytes, HEADER_HASH_SIZE);
    vector_bytes(scan, "target", work.target.bytes, sizeof work.target.bytes);
    search(b, &work);
    assert_int_equal(b->found_count, json_array_size(winners));
    for (size_t i = 0; i < b->found_count; i++)
        assert_int_equal(b->found[i].nonce,
                         strtoull(json_string_value(json_array_get(winners, i)), NULL, 16));
    json_decref(file);
}

static void the_toy_scan_gives_exactly_its_winners(void **state) {
    bench *b = *state;
    check_toy_scan(b, NULL);
    b->dev.largest_buffer = GIB;
    check_toy_scan(b, "single-128x2");
}

static void the_next_table_is_built_during_the_search(void **state) {
    bench *b = *state;
    solving_open(&b->s, toy, &b->dev, (solver_options){0});
    assert_false(check_height(b, HEIGHT + 2));
    for (uint32_t height = HEIGHT + 2; height < HEIGHT + 4; height++) {
        assert_true(mine(b, height, 200000).memory_bytes >= 2 * (uint64_t)SMALL_TABLE);
        assert_true(check_height(b, height + 1));
    }
    /* A short block leaves the rest to build. */
    mine(b, HEIGHT + 4, 50000);
    assert_false(check_height(b, HEIGHT + 5));
}

/* Each height's lease is queued behind the last one's, while its batches are in flight. */
static void check_wandering_heights(bench *b, uint64_t memory_cap) {
    static const int steps[] = {0, 1, 0, 3, 4, 3, -1};
    solving_open(&b->s, toy, &b->dev, (solver_options){.memory_cap = memory_cap, .height = HEIGHT});
    mine(b, HEIGHT, 20000);
    lease leases[COUNT_OF(steps)];
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        leases[i] = lease_at(HEIGHT + steps[i]);
        assert_true(solver_add(b->s, &leases[i]));
    }
    solver_progress progress;
    do {
        progress = solving_step(b->s, (solution_sink){keep, b});
        assert_true(memory_cap == 0 || progress.memory_bytes < 2 * (uint64_t)SMALL_TABLE);
    } while (!progress.idle);
    size_t next = 0;
    for (size_t i = 0; i < COUNT_OF(leases); i++)
        assert_winners(b, &leases[i], &next);
    assert_int_equal(next, b->found_count);
}

static void heights_may_skip_and_step_back(void **state) {
    check_wandering_heights(*state, 0);
}

static void with_room_for_one_table_it_is_rebuilt_in_place(void **state) {
    bench *b = *state;
    check_wandering_heights(b, solver_min_memory_at(toy, &b->dev, HEIGHT + 4));
}

static void an_abandoned_table_spoils_no_other(void **state) {
    bench *b = *state;
    solving_open(&b->s, toy, &b->dev, (solver_options){0});
    const lease abandoned = lease_at(HEIGHT + 2);
    assert_true(solver_add(b->s, &abandoned));
    assert_non_null(solving_step(b->s, (solution_sink){keep, b}).preparing);
    solver_cancel(b->s, abandoned.id, true);
    check_height(b, HEIGHT + 1);
    check_height(b, HEIGHT + 2);
}

static void a_gpu_of_8_gb_holds_one_table_until_it_is_outgrown(void **state) {
    (void)state;
    const device gpu = {.memory_bytes = 8000 * MIB, .largest_buffer = 4 * GIB, .compute_units = 46};
    assert_int_equal(solver_outgrown_at(&autolykos2_algorithms[AUTOLYKOS2], &gpu, 0, 1900000),
                     1996800);
    assert_int_equal(solver_outgrown_at(&autolykos2_algorithms[AUTOLYKOS2], &gpu, 0, 1996800),
                     1996800);
}

#define BENCH_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        BENCH_TEST(the_toy_scan_gives_exactly_its_winners),
        BENCH_TEST(the_next_table_is_built_during_the_search),
        BENCH_TEST(heights_may_skip_and_step_back),
        BENCH_TEST(with_room_for_one_table_it_is_rebuilt_in_place),
        BENCH_TEST(an_abandoned_table_spoils_no_other),
        cmocka_unit_test(a_gpu_of_8_gb_holds_one_table_until_it_is_outgrown),
    };
    return sodium_init() < 0 ? 1 : cmocka_run_group_tests(tests, NULL, NULL);
}
