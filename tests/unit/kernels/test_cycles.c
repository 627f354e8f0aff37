#include <string.h>

#include "kernels/cuckoo/cycles.h"
#include "tests/unit/support.h"

/* Corners are numbered so that an even one is on side U and an odd one on side V. */
typedef struct {
    cuckoo_kind kind;
    graph_edge edges[MAX_SUSPECTS];
    uint32_t count, next_corner;
} drawing;

typedef struct {
    unsigned count;
    uint32_t proofs[8][CUCKOO_CYCLE];
} findings;

/* In Cuckatoo a path leaves a corner by one twin and arrives by the other. */
static void draw_path(drawing *d, uint32_t from, uint32_t to, uint32_t length) {
    for (uint32_t i = 1; i <= length; i++) {
        d->next_corner += 2;
        uint32_t next = i == length ? to : 100 + d->next_corner + (from + 1) % 2;
        graph_edge *edge = &d->edges[d->count];
        edge->index = d->count++;
        edge->nodes[from % 2] = 2 * from;
        edge->nodes[next % 2] = 2 * next + (d->kind == CUCKATOO);
        from = next;
    }
}

static void keep(void *context, const uint32_t proof[CUCKOO_CYCLE]) {
    findings *found = context;
    for (int i = 1; i < CUCKOO_CYCLE; i++)
        assert_true(proof[i - 1] < proof[i]);
    for (unsigned i = 0; i < found->count; i++)
        assert_memory_not_equal(found->proofs[i], proof, sizeof found->proofs[i]);
    assert_in_range(found->count, 0, 7);
    memcpy(found->proofs[found->count++], proof, sizeof found->proofs[0]);
}

/* The device reports edges in any order. */
static void assert_cycles(drawing *d, unsigned expected) {
    uint64_t seed = 7;
    for (int trial = 0; trial < 20; trial++) {
        findings found = {0};
        assert_true(cycles_find(d->kind, d->edges, d->count, &(cycle_sink){keep, &found}));
        assert_int_equal(found.count, expected);
        for (uint32_t i = d->count; i > 1; i--) {
            graph_edge *other = &d->edges[random_below(&seed, i)];
            graph_edge held = *other;
            *other = d->edges[i - 1];
            d->edges[i - 1] = held;
        }
    }
}

static void only_cycles_of_42_count(void **state) {
    (void)state;
    for (cuckoo_kind kind = CUCKATOO; kind <= CUCKAROO; kind++) {
        drawing d = {.kind = kind};
        draw_path(&d, 0, 0, 40);
        draw_path(&d, 2, 2, 44);
        draw_path(&d, 4, 6, 42);
        assert_cycles(&d, 0);
        draw_path(&d, 8, 8, 42);
        draw_path(&d, 10, 10, 42);
        assert_cycles(&d, 2);
    }
}

static void a_figure_of_eight_is_no_cycle(void **state) {
    (void)state;
    for (uint32_t corner = 0; corner < 4; corner++) {
        drawing d = {.kind = corner < 2 ? CUCKATOO : CUCKAROO};
        draw_path(&d, corner, corner, 20);
        draw_path(&d, corner, corner, 22);
        assert_cycles(&d, 0);
    }
}

/* Two ways out and one back. In Cuckaroo the two ways out also make a cycle, if they are 42 long.
 */
static void cycles_may_share_edges(void **state) {
    (void)state;
    for (cuckoo_kind kind = CUCKATOO; kind <= CUCKAROO; kind++) {
        for (uint32_t out = 1; out <= 21; out += 20) {
            drawing d = {.kind = kind};
            draw_path(&d, 0, 1, out);
            draw_path(&d, 0, 1, out);
            draw_path(&d, 1, 0, CUCKOO_CYCLE - out);
            assert_cycles(&d, kind == CUCKAROO && out == 21 ? 3 : 2);
        }
    }
}

static void a_sick_gpu_cannot_hang_the_search(void **state) {
    (void)state;
    drawing d = {.kind = CUCKAROO};
    for (uint32_t i = 0; i < MAX_SUSPECTS; i++)
        draw_path(&d, i % 16 * 2, i / 16 % 16 * 2 + 1, 1);
    findings found = {0};
    assert_false(cycles_find(d.kind, d.edges, d.count, &(cycle_sink){keep, &found}));
    assert_int_equal(found.count, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_cycles_of_42_count),
        cmocka_unit_test(a_figure_of_eight_is_no_cycle),
        cmocka_unit_test(cycles_may_share_edges),
        cmocka_unit_test(a_sick_gpu_cannot_hang_the_search),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
