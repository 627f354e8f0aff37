/* The solvers of CryptoNight and AstroBWT, on PoCL and on a GPU. */
#include <pthread.h>
#include <sodium.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/memory.h"
#include "common/number.h"
#include "kernels/solver.h"
#include "pow/astrobwt.h"
#include "tests/unit/kernels/driver.h"
#include "tests/unit/kernels/solving.h"
#include "tests/unit/support.h"

enum { MAX_SOLUTIONS = 3000, MAX_THREADS = 16 };

typedef struct {
    device dev;
    driver_habits *driver;
    const algorithm *alg;
    solver *s;
    lease work;
    solution solutions[MAX_SOLUTIONS];
    size_t found_count;
} bench;

static int set_up_without_device(void **state) {
    *state = test_calloc(1, sizeof(bench));
    return 0;
}

static int set_up(void **state) {
    set_up_without_device(state);
    bench *b = *state;
    b->driver = driver_reset(&b->dev);
    return 0;
}

static int tear_down(void **state) {
    solver_close(&((bench *)*state)->s);
    test_free(*state);
    return 0;
}

static void open_with(bench *b, const char *name, solver_options options) {
    error err;
    b->alg = algorithm_find(name, &err);
    solving_open(&b->s, b->alg, &b->dev, options);
    const uint8_t blob[HEADER_CAPACITY] = "any blob";
    b->work = (lease){.id = 1, .target = u256_max()};
    assert_true(b->alg->lay_out(NULL, blob, b->alg->header_size, &b->work.header, &err));
}

static void take(void *context, const solution *result) {
    bench *b = context;
    assert_int_equal(result->lease, b->work.id);
    assert_true(result->has_digest && b->found_count < MAX_SOLUTIONS);
    b->solutions[b->found_count++] = *result;
}

static solver_progress step(bench *b) {
    return solving_step(b->s, (solution_sink){take, b});
}

/* Returns how many hashes it finished. */
static uint64_t search(bench *b) {
    const uint64_t before = solver_get_progress(b->s).finished;
    b->found_count = 0;
    assert_int_equal(solving_search(b->s, &b->work, (solution_sink){take, b}).overflows, 0);
    return solver_get_progress(b->s).finished - before;
}

typedef struct {
    const bench *b;
    atomic_size_t next, right;
} recheck;

static void *recheck_some(void *argument) {
    recheck *r = argument;
    void *scratch = algorithm_new_scratch();
    for (size_t i; (i = r->next++) < r->b->found_count;) {
        const solution *result = &r->b->solutions[i];
        checked out;
        r->right += algorithm_verify(r->b->alg, &r->b->work.header, result->nonce, NULL, scratch,
                                     &out) == VERIFY_OK &&
                    memcmp(result->digest, out.digest, sizeof out.digest) == 0;
    }
    free(scratch);
    return NULL;
}

/* On every core, since a GPU's thousands take one core minutes. */
static void assert_digests_are_true(const bench *b) {
    recheck r = {.b = b};
    pthread_t threads[MAX_THREADS];
    const size_t count = (size_t)MIN(MAX(sysconf(_SC_NPROCESSORS_ONLN), 1), MAX_THREADS);
    for (size_t i = 0; i < count; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, recheck_some, &r), 0);
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(r.right, b->found_count);
}

/* Returns a bit for each nonce that was found, from the lease's first. */
static uint64_t assert_solutions_are_true(const bench *b) {
    assert_digests_are_true(b);
    uint64_t found = 0;
    for (const solution *result = b->solutions; result < b->solutions + b->found_count; result++)
        found ^= UINT64_C(1) << (result->nonce - b->work.first);
    return found;
}

static void assert_consecutive_nonces_hold(bench *b, uint32_t count) {
    b->work.last = UINT32_MAX;
    b->work.first = b->work.last - (count - 1);
    assert_int_equal(search(b), count);
    assert_int_equal(b->found_count, count);
    bool seen[MAX_SOLUTIONS] = {0};
    for (size_t i = 0; i < count; i++) {
        assert_in_range(b->solutions[i].nonce, b->work.first, b->work.last);
        assert_false(seen[b->solutions[i].nonce - b->work.first]);
        seen[b->solutions[i].nonce - b->work.first] = true;
    }
    assert_digests_are_true(b);
}

/* An input may be too short for a nonce, so these headers have none. */
static void assert_vectors_hold(bench *b, const char *file) {
    json_t *vectors = vectors_load(file);
    const json_t *list = json_object_get(vectors, "vectors");
    assert_true(json_array_size(list) > 30);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *entry = json_array_get(list, i);
        const char *name =
            json_object_get(entry, "algorithm") ? vector_text(entry, "algorithm") : "astrobwt";
        if (!b->s || strcmp(name, b->alg->name) != 0)
            open_with(b, name, (solver_options){.exhaustive = true, .memory_cap = 2 * GIB});
        header *own = &b->work.header;
        *own = (header){0};
        own->size = (uint16_t)vector_bytes(entry, "input", own->bytes, sizeof own->bytes);
        uint8_t expected[32];
        vector_bytes(entry, "hash", expected, sizeof expected);
        assert_int_equal(search(b), 1);
        assert_int_equal(b->found_count, 1);
        assert_memory_equal(b->solutions[0].digest, expected, sizeof expected);
    }
    json_decref(vectors);
}

static void every_vector_holds(void **state) {
    assert_vectors_hold(*state, "cryptonight.json");
    assert_vectors_hold(*state, "astrobwt.json");
}

static bench *on_a_gpu(void **state) {
    device_table found;
    error err;
    if (!device_discover("gpu", &found, &err))
        skip();
    bench *b = *state;
    b->dev = found.items[0];
    return b;
}

static void every_vector_holds_on_a_gpu(void **state) {
    on_a_gpu(state);
    every_vector_holds(state);
}

/* Small buffers, so that even these few pads lie in several. */
static void consecutive_nonces_hold_on_a_gpu(void **state) {
    static const char *const names[] = {"cn/0", "cn/1", "cn/2", "cn/half", "astrobwt"};
    bench *b = on_a_gpu(state);
    b->dev.largest_buffer = MIN(b->dev.largest_buffer, GIB);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const uint32_t count = strcmp(names[i], "astrobwt") == 0 ? 3000 : 1000;
        open_with(b, names[i], (solver_options){.exhaustive = true, .memory_cap = 7 * GIB / 2});
        assert_consecutive_nonces_hold(b, count);
        print_message("%s: %u nonces agree; %s\n", names[i], count, solver_get_progress(b->s).plan);
    }
}

/* The last work-group is not full. */
static void a_plan_sets_the_pads_and_the_groups(void **state) {
    bench *b = *state;
    open_with(b, "cn/half", (solver_options){.plan = "threads=4,pads=5"});
    assert_string_equal(solver_get_progress(b->s).plan, "5 of 5 scratchpads, in groups of 4");
    assert_consecutive_nonces_hold(b, 5);
}

static void a_wrong_plan_is_refused_with_the_right_ones(void **state) {
    static const char *const plans[] = {"wide",         "",
                                        "pads",         "pads=",
                                        "pads=3",       "pads=4294967304",
                                        "pads=8,",      "pads=8,pads=8",
                                        "limit=703000", "padss=8"};
    bench *b = *state;
    for (size_t i = 0; i < COUNT_OF(plans); i++) {
        error err;
        assert_null(solver_open(algorithm_find("cn/0", &err), &b->dev,
                                &(solver_options){.plan = plans[i]}, &err));
        assert_contains(err.text, "pads=4 to 131072, threads=1 to 256");
    }
}

/* The nonce carries from a little-endian field into a big-endian one, within one batch. */
static void a_lease_is_hashed_once_in_batches_over_several_buffers(void **state) {
    bench *b = *state;
    b->dev.largest_buffer = 4 * MIB;
    open_with(b, "cn/half", (solver_options){.memory_cap = 11 * MIB});
    assert_contains(solver_get_progress(b->s).plan, " of 5 scratchpads");
    assert_true(solver_get_progress(b->s).memory_bytes <= 11 * MIB);
    b->work.header.nonce[1] = (field){.offset = 50, .width = 3, .big_endian = true};
    b->work.first = (UINT64_C(0x1234) << 32) - 2;
    b->work.last = b->work.first + 10;
    assert_int_equal(search(b), 11);
    assert_int_equal(assert_solutions_are_true(b), 0x7ff);
}

static void the_target_is_met_to_the_last_bit(void **state) {
    bench *b = *state;
    open_with(b, "cn/half", (solver_options){0});
    search(b);
    b->work.target = u256_from_little_endian(b->solutions[0].digest);
    search(b);
    assert_int_equal(b->found_count, 1);
    assert_true(b->work.target.bytes[31]-- > 0);
    assert_int_equal(search(b), 1);
    assert_int_equal(b->found_count, 0);
}

/* With a GPU's tiles, and several texts sorted at once. Returns how many nonces passed. */
static uint64_t assert_filter_keeps(bench *b, const char *plan, size_t limit) {
    b->dev.kind = DEVICE_DISCRETE;
    b->dev.local_memory = 49152;
    b->dev.compute_units = 1;
    open_with(b, "astrobwt", (solver_options){.memory_cap = 256 * MIB, .plan = plan});
    b->work.last = 23;
    const uint64_t finished = search(b);
    void *scratch = test_malloc(b->alg->scratch_size);
    uint64_t expected = 0;
    for (uint64_t nonce = 0; nonce <= b->work.last; nonce++) {
        header blob = b->work.header;
        header_set_nonce(&blob, nonce);
        expected |= (uint64_t)(astrobwt_second_size(blob.bytes, blob.size, scratch) <= limit)
                    << nonce;
    }
    test_free(scratch);
    assert_int_equal(finished, b->found_count);
    assert_int_equal(assert_solutions_are_true(b), expected);
    return finished;
}

static void the_filter_finishes_the_short_texts_and_counts_them_alone(void **state) {
    bench *b = *state;
    assert_in_range(assert_filter_keeps(b, NULL, 703000), 6, 18);
    assert_contains(solver_get_progress(b->s).plan, "limit=703000,");
    assert_contains(solver_get_progress(b->s).plan, "texts=4,");
}

/* So low that the first stage's transforms need more room than the second's. */
static void a_plan_sets_the_limit(void **state) {
    bench *b = *state;
    assert_in_range(assert_filter_keeps(b, "limit=300000,nonces=24,texts=3,items=8", 300000), 1, 9);
    assert_string_equal(solver_get_progress(b->s).plan, "limit=300000,nonces=24,texts=3,items=8");
}

static void the_self_test_has_a_hash_below_the_lowest_limit(void **state) {
    bench *b = *state;
    open_with(b, "astrobwt", (solver_options){.plan = "limit=200000"});
    assert_true(solver_self_test(b->s, &(error){""}));
}

static const char *const one_of_each_family[] = {"cn/half", "astrobwt"};

static void it_backs_off_when_memory_is_refused(void **state) {
    bench *b = *state;
    b->dev.compute_units = 8;
    for (size_t i = 0; i < COUNT_OF(one_of_each_family); i++) {
        *b->driver = (driver_habits){0};
        open_with(b, one_of_each_family[i], (solver_options){0});
        const uint64_t wanted = solver_get_progress(b->s).memory_bytes;
        b->driver->free_bytes = wanted * 2 / 3;
        open_with(b, one_of_each_family[i], (solver_options){0});
        assert_true(b->driver->refusals > 0);
        assert_in_range(solver_get_progress(b->s).memory_bytes, wanted / 3, wanted * 2 / 3);
        error err;
        assert_true(solver_self_test(b->s, &err));
        solver_close(&b->s);

        b->driver->free_bytes = 1;
        assert_null(solver_open(b->alg, &b->dev, &(solver_options){0}, &err));
        assert_contains(err.text, "of the GPU's memory is free");
    }
}

static void the_self_test_catches_a_sick_gpu(void **state) {
    bench *b = *state;
    open_with(b, "cn/half", (solver_options){0});
    b->driver->garbles_keys = true;
    error err;
    assert_false(solver_self_test(b->s, &err));
    assert_contains(err.text, "gave a wrong result");
}

/* A new block leaves the pads and the buckets in any state. A refreshed job lets the batch end. */
static void cancelling_spoils_no_later_batch(void **state) {
    bench *b = *state;
    for (size_t i = 0; i < 2 * COUNT_OF(one_of_each_family); i++) {
        const bool new_block = i % 2;
        if (!new_block)
            open_with(b, one_of_each_family[i / 2], (solver_options){.exhaustive = true});
        const lease other = {.id = 2, .last = 3, .header = b->work.header};
        assert_true(solver_add(b->s, &other));
        const solver_progress before = step(b);
        assert_false(before.idle);
        solver_cancel(b->s, other.id, new_block);
        b->work.last = 1;
        assert_int_equal(search(b), new_block ? 2 : 6);
        assert_int_equal(assert_solutions_are_true(b), 3);
        assert_int_equal(solver_get_progress(b->s).aborts, new_block);
    }
}

#define BATCH_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
#define GPU_TEST(name) cmocka_unit_test_setup_teardown(name, set_up_without_device, tear_down)

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        /* These need no PoCL, and come before any test has given the driver bad habits. */
        GPU_TEST(every_vector_holds_on_a_gpu),
        GPU_TEST(consecutive_nonces_hold_on_a_gpu),
        BATCH_TEST(every_vector_holds),
        BATCH_TEST(a_plan_sets_the_pads_and_the_groups),
        BATCH_TEST(a_wrong_plan_is_refused_with_the_right_ones),
        BATCH_TEST(a_lease_is_hashed_once_in_batches_over_several_buffers),
        BATCH_TEST(the_target_is_met_to_the_last_bit),
        BATCH_TEST(the_filter_finishes_the_short_texts_and_counts_them_alone),
        BATCH_TEST(a_plan_sets_the_limit),
        BATCH_TEST(it_backs_off_when_memory_is_refused),
        BATCH_TEST(the_self_test_has_a_hash_below_the_lowest_limit),
        BATCH_TEST(the_self_test_catches_a_sick_gpu),
        BATCH_TEST(cancelling_spoils_no_later_batch),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return sodium_init() < 0 ? 1 : cmocka_run_group_tests(tests, NULL, NULL);
}
