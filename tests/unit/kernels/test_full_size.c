/* Every plan of the Cuckoo solver on a GPU, against the known cycles of the graphs that coins use.
 * An argument, such as "cuckatoo32 *", chooses among the tests. */
#include <sodium.h>
#include <string.h>

#include "common/memory.h"
#include "common/number.h"
#include "tests/unit/kernels/solving.h"
#include "tests/unit/support.h"

typedef struct {
    const char *algorithm, *plan;
    double gib; /* the cap at which a GPU takes that plan, or the same one in more passes */
    solver *s;
    solution known;
    bool is_found;
} row;

static void take(void *context, const solution *result) {
    row *r = context;
    r->is_found |= result->nonce == r->known.nonce &&
                   memcmp(result->proof, r->known.proof, sizeof r->known.proof) == 0;
}

/* The graph before it seeds it, or runs beside it, in the plans that do so. */
static void assert_finds(row *r, const header *hdr, const json_t *cycle) {
    const json_t *proof = json_object_get(cycle, "proof");
    assert_int_equal(json_array_size(proof), MAX_PROOF_SIZE);
    for (size_t i = 0; i < MAX_PROOF_SIZE; i++)
        r->known.proof[i] = (uint32_t)vector_number(json_array_get(proof, i));
    const uint64_t nonce = r->known.nonce = vector_number(json_object_get(cycle, "nonce"));
    const lease work = {
        .id = 1, .first = nonce - 1, .last = nonce, .header = *hdr, .target = u256_max()};
    r->is_found = false;
    assert_int_equal(solving_search(r->s, &work, (solution_sink){take, r}).overflows, 0);
    if (!r->is_found)
        fail_msg("missed the cycle at nonce %s", vector_text(cycle, "nonce"));
}

static const json_t *set_of(const json_t *vectors, const char *name) {
    const json_t *sets = json_object_get(vectors, "solution_sets");
    size_t i = 0;
    while (!strstr(vector_text(json_array_get(sets, i), "name"), name))
        i++;
    return json_array_get(sets, i);
}

static void every_known_cycle_is_found(void **state) {
    row *r = *state;
    const uint64_t cap = (uint64_t)(r->gib * GIB);
    device_table gpus;
    error err;
    if (!device_discover("gpu", &gpus, &err) || gpus.items[0].memory_bytes < cap)
        skip();
    const algorithm *alg = algorithm_find(r->algorithm, &err);
    solving_open(&r->s, alg, &gpus.items[0], (solver_options){.plan = r->plan, .memory_cap = cap});

    json_t *vectors = vectors_load("cuckoo-full-size.json");
    const json_t *set = set_of(vectors, r->algorithm), *cycles = json_object_get(set, "solutions");
    uint8_t bytes[HEADER_CAPACITY];
    const size_t size = vector_bytes(set, "pre_pow", bytes, sizeof bytes);
    header hdr;
    assert_true(alg->lay_out(vector_text(set, "layout"), bytes, size, &hdr, &err));
    assert_true(json_array_size(cycles) > 0);
    for (size_t i = 0; i < json_array_size(cycles); i++)
        assert_finds(r, &hdr, json_array_get(cycles, i));
    print_message("%zu cycles found; %s\n", json_array_size(cycles),
                  solver_get_progress(r->s).plan);
    json_decref(vectors);
}

static int tear_down(void **state) {
    solver_close(&((row *)*state)->s);
    return 0;
}

#define ROW(ALGORITHM, PLAN, CAP)                                                                  \
    {                                                                                              \
        ALGORITHM " " PLAN " " #CAP, every_known_cycle_is_found, NULL, tear_down, &(row) {         \
            .algorithm = (ALGORITHM), .plan = (PLAN), .gib = (CAP)                                 \
        }                                                                                          \
    }

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        ROW("cuckatoo32", "wide", 64),
        ROW("cuckatoo32", "narrow", 22),
        ROW("cuckatoo32", "slim", 14.5),
        ROW("cuckatoo32", "lean", 7.3),
        ROW("cuckatoo32", "tight", 5.3),
        ROW("cuckatoo32", "tiny", 4.8),
        ROW("cuckatoo31", "wide", 36),
        ROW("cuckatoo31", "narrow", 11.5),
        ROW("cuckatoo31", "slim", 7.3),
        ROW("cuckatoo31", "lean", 4.7),
        ROW("cuckatoo31", "tight", 3.8),
        ROW("cuckatoo31", "tiny", 2.8),
        ROW("cuckaroo29", "graphs=2", 16),
        ROW("cuckaroo29", "wide", 7.3),
        ROW("cuckaroo29", "wide", 3.8),
        /* What smaller GPUs may choose. */
        ROW("cuckatoo32", "tight,items=8,rounds=44", 5.3),
        ROW("cuckatoo31", "slim,items=8,rounds=40", 7.3),
        ROW("cuckaroo29", "wide,items=8,rounds=36", 7.3),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return sodium_init() < 0 ? 1 : cmocka_run_group_tests(tests, NULL, NULL);
}
