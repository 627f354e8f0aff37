/* Octopus's two routes on PoCL, the tensor route with the plain twin of its instruction. */
#include <sodium.h>
#include <stdlib.h>

#include "common/memory.h"
#include "common/number.h"
#include "pow/octopus.h"
#include "pow/words.h"
#include "tests/unit/kernels/driver.h"
#include "tests/unit/kernels/solving.h"
#include "tests/unit/support.h"

enum { MAX_FOUND = 256, EPOCH_LENGTH = 524288 };

static const algorithm *const toy = &octopus_algorithms[OCTOPUS_TOY];

typedef struct {
    solution items[MAX_FOUND];
    size_t count;
} found;

static void keep(void *context, const solution *result) {
    found *all = context;
    assert_true(all->count < MAX_FOUND);
    all->items[all->count++] = *result;
}

static uint64_t nonce_in(const json_t *entry, const char *key) {
    return strtoull(vector_text(entry, key), NULL, 16);
}

static header header_of(const uint8_t hash[HEADER_HASH_SIZE]) {
    header hdr;
    error err;
    assert_true(toy->lay_out(NULL, hash, HEADER_HASH_SIZE, &hdr, &err));
    return hdr;
}

static header header_in(const json_t *entry) {
    uint8_t hash[HEADER_HASH_SIZE];
    vector_bytes(entry, "header_hash", hash, sizeof hash);
    return header_of(hash);
}

static void check_toy_scan(solver *s, const json_t *scan) {
    const json_t *winners = json_object_get(scan, "winners");
    lease work = {.first = nonce_in(scan, "first_nonce"),
                  .last = nonce_in(scan, "last_nonce"),
                  .header = header_in(scan)};
    vector_bytes(scan, "boundary", work.target.bytes, sizeof work.target.bytes);
    found all = {0};
    solving_search(s, &work, (solution_sink){keep, &all});
    assert_int_equal(all.count, json_array_size(winners));
    for (size_t i = 0; i < all.count; i++)
        assert_int_equal(all.items[i].nonce, nonce_in(json_array_get(winners, i), "nonce"));
}

/* The leases are queued together, and must give just what the verifier finds in them. Half of all
 * nonces win, so that a wrong hash shows and so does a nonce from beside a range. */
static void check_leases(solver *s, lease *leases, size_t count) {
    found all = {0};
    for (size_t i = 0; i < count; i++) {
        leases[i].id = i;
        leases[i].target = (u256){{0x80}};
        assert_true(solver_add(s, &leases[i]));
    }
    while (!solving_step(s, (solution_sink){keep, &all}).idle)
        continue;
    const solution *next = all.items;
    for (const lease *work = leases; work < leases + count; work++) {
        for (uint64_t offset = 0; offset <= work->last - work->first; offset++) {
            const solution tried = {.nonce = work->first + offset};
            checked out;
            assert_int_equal(solver_verify(s, &work->header, &tried, NULL, &out), VERIFY_OK);
            if (u256_compare(&out.score, &work->target) > 0)
                continue;
            assert_true(next < all.items + all.count);
            assert_int_equal(next->lease, work->id);
            assert_int_equal(next++->nonce, tried.nonce);
        }
    }
    assert_int_equal(next - all.items, all.count);
    assert_true(all.count > 0);
}

static void check_ranges_and_headers(solver *s, const json_t *hashes) {
    const header usual = header_in(json_array_get(hashes, 0));
    const json_t *second_c = json_array_get(hashes, 1);
    assert_string_equal(vector_text(second_c, "name"), "the first c is refused");
    lease leases[10] = {
        {.first = 31, .last = 31 + 127, .header = usual}, /* as many as a work-group takes */
        {.first = 5, .last = 16, .header = header_in(second_c)},
        {.first = UINT64_MAX - 11, .last = UINT64_MAX, .header = usual},
        {.first = UINT32_MAX - 5, .last = UINT64_C(5) + UINT32_MAX, .header = usual},
        {.first = 7, .last = 18, .header = header_of((const uint8_t[HEADER_HASH_SIZE]){0})},
    };
    uint64_t seed = 17;
    for (lease *work = leases + 5; work < leases + COUNT_OF(leases); work++) {
        uint8_t hash[HEADER_HASH_SIZE];
        for (size_t i = 0; i < sizeof hash; i += 8)
            store_le64(hash + i, random_next(&seed));
        work->header = header_of(hash);
        work->first = random_next(&seed);
        work->last = work->first + random_below(&seed, 24);
    }
    leases[COUNT_OF(leases) - 1].header.height = EPOCH_LENGTH;
    check_leases(s, leases, COUNT_OF(leases));
}

/* The device is as small as common GPUs, with a cap that puts the dataset in several buffers. */
static void check_plan(const char *plan, uint64_t largest_buffer) {
    device cpu;
    driver_reset(&cpu);
    cpu.local_memory = 32 * 1024;
    cpu.largest_group = 256;
    cpu.largest_buffer = largest_buffer;
    solver *s = NULL;
    solving_open(&s, toy, &cpu, (solver_options){.plan = plan, .launch_time = 60 * SECOND});
    assert_string_equal(solver_get_progress(s).plan, plan ? plan : "portable");
    json_t *file = vectors_load("octopus.json");
    check_toy_scan(s, json_object_get(file, "toy"));
    check_ranges_and_headers(s, json_object_get(file, "hashes"));
    json_decref(file);
    solver_close(&s);
}

static void the_portable_route_finds_exactly_the_winners(void **state) {
    (void)state;
    check_plan(NULL, 200 * 1024);
}

static void the_tensor_route_finds_exactly_the_winners(void **state) {
    (void)state;
    check_plan("tensor", GIB);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_portable_route_finds_exactly_the_winners),
        cmocka_unit_test(the_tensor_route_finds_exactly_the_winners),
    };
    return sodium_init() < 0 ? 1 : cmocka_run_group_tests(tests, NULL, NULL);
}
