#include "tests/unit/support.h"

#include <sodium.h>
#include <stdio.h>
#include <string.h>

#include "common/memory.h"
#include "pow/cuckoo.h"

typedef struct {
    const algorithm *alg;
    header hdr;
    uint64_t nonce;
    uint32_t proof[CUCKOO_CYCLE];
} claim;

/* Returns false for a proof that the verifier's type cannot hold: its callers refuse those. */
static bool read_claim(const json_t *graph, const json_t *solution, claim *c) {
    char name[32];
    error err;
    snprintf(name, sizeof name, "%s%d", vector_text(graph, "variant"),
             (int)vector_number(json_object_get(graph, "edge_bits")));
    c->alg = algorithm_find(name, &err);
    uint8_t bytes[HEADER_CAPACITY];
    size_t size = vector_bytes(graph, "pre_pow", bytes, sizeof bytes);
    assert_true(c->alg->lay_out(vector_text(graph, "layout"), bytes, size, &c->hdr, &err));
    c->nonce = vector_number(json_object_get(solution, "nonce"));
    const json_t *proof = json_object_get(solution, "proof");
    bool fits = json_array_size(proof) == CUCKOO_CYCLE;
    for (int i = 0; fits && i < CUCKOO_CYCLE; i++) {
        uint64_t edge = vector_number(json_array_get(proof, i));
        c->proof[i] = (uint32_t)edge;
        fits = edge <= UINT32_MAX;
    }
    return fits;
}

static verify_result judge(const claim *c, checked *out) {
    return algorithm_verify(c->alg, &c->hdr, c->nonce, c->proof, NULL, out);
}

static void assert_proves(const json_t *graph, const json_t *solution) {
    claim c;
    checked out;
    assert_true(read_claim(graph, solution, &c));
    assert_int_equal(judge(&c, &out), VERIFY_OK);
    uint8_t hash[32];
    vector_bytes(solution, "hash", hash, sizeof hash);
    assert_memory_equal(out.digest, hash, sizeof hash);
    assert_memory_equal(out.score.bytes, hash, sizeof hash);
}

static void real_chains_proofs_verify(void **state) {
    const json_t *proofs = json_object_get(*state, "proofs");
    assert_true(json_array_size(proofs) >= 3);
    for (size_t i = 0; i < json_array_size(proofs); i++)
        assert_proves(json_array_get(proofs, i), json_array_get(proofs, i));
}

static void assert_sets_prove(const json_t *vectors) {
    const json_t *sets = json_object_get(vectors, "solution_sets");
    size_t proved = 0;
    for (size_t i = 0; i < json_array_size(sets); i++) {
        const json_t *solutions = json_object_get(json_array_get(sets, i), "solutions");
        for (size_t j = 0; j < json_array_size(solutions); j++, proved++)
            assert_proves(json_array_get(sets, i), json_array_get(solutions, j));
    }
    assert_true(proved > 0);
}

static void every_listed_solution_verifies(void **state) {
    assert_sets_prove(*state);
    json_t *full_size = vectors_load("cuckoo-full-size.json");
    assert_sets_prove(full_size);
    json_decref(full_size);
}

static void invalid_proofs_are_refused_with_their_reason(void **state) {
    static const struct {
        const char *name_part;
        verify_result result;
    } reasons[] = {
        {"out of order", VERIFY_NOT_ASCENDING}, {"each index twice", VERIFY_NOT_ASCENDING},
        {"plus 2^15", VERIFY_EDGE_TOO_LARGE},   {"together", VERIFY_SHORT_CYCLE},
        {"next nonce", VERIFY_DEAD_END},
    };
    const json_t *entries = json_object_get(*state, "invalid_proofs");
    int judged = 0;
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        claim c;
        checked out;
        if (!read_claim(entry, entry, &c))
            continue;
        judged++;
        assert_int_not_equal(judge(&c, &out), VERIFY_OK);
        for (size_t j = 0; j < COUNT_OF(reasons); j++) {
            if (strstr(vector_text(entry, "name"), reasons[j].name_part))
                assert_int_equal(judge(&c, &out), reasons[j].result);
        }
    }
    assert_int_equal(judged, 20);
}

static void any_flipped_bit_breaks_a_proof(void **state) {
    const json_t *proofs = json_object_get(*state, "proofs");
    uint64_t seed = 7;
    for (size_t i = 0; i < 600; i++) {
        const json_t *entry = json_array_get(proofs, i % json_array_size(proofs));
        claim c;
        checked out;
        assert_true(read_claim(entry, entry, &c));
        if (i % 2)
            c.proof[random_below(&seed, CUCKOO_CYCLE)] ^= UINT32_C(1) << random_below(&seed, 32);
        else
            c.nonce ^= UINT64_C(1) << random_below(&seed, 64);
        assert_int_not_equal(judge(&c, &out), VERIFY_OK);
    }
}

static void a_header_must_leave_room_for_the_nonce(void **state) {
    (void)state;
    const algorithm *alg = &cuckatoo_algorithms[0];
    uint8_t bytes[HEADER_CAPACITY] = {0};
    header hdr;
    error err;
    assert_true(alg->lay_out(NULL, bytes, HEADER_CAPACITY - 8, &hdr, &err) &&
                header_is_sound(&hdr));
    assert_false(alg->lay_out("tari", bytes, HEADER_CAPACITY - 7, &hdr, &err));
    assert_false(alg->lay_out("beam", bytes, 32, &hdr, &err));
    assert_contains(err.text, "grin or tari");
}

static int load(void **state) {
    *state = vectors_load("cuckoo.json");
    return sodium_init() < 0;
}

static int unload(void **state) {
    json_decref(*state);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(real_chains_proofs_verify),
        cmocka_unit_test(every_listed_solution_verifies),
        cmocka_unit_test(invalid_proofs_are_refused_with_their_reason),
        cmocka_unit_test(any_flipped_bit_breaks_a_proof),
        cmocka_unit_test(a_header_must_leave_room_for_the_nonce),
    };
    return cmocka_run_group_tests(tests, load, unload);
}
