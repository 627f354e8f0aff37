/* The predicted sizes of buckets, against plain trimming of random graphs. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "kernels/cuckoo/survival.h"
#include "tests/unit/support.h"

enum { EDGES = 1 << 15, GRAPHS = 200, ROUNDS = 16, BUCKETS = 64 };

typedef struct {
    double count, sum, squares;
} tally;

typedef struct {
    uint16_t edges[EDGES][2];
    uint8_t degrees[EDGES];
    size_t living;
    tally whole[ROUNDS + 1], bucket[ROUNDS + 1]; /* after each round */
} simulation;

static void note(tally *t, double value) {
    t->count++;
    t->sum += value;
    t->squares += value * value;
}

static void trim(simulation *s, cuckoo_kind kind, unsigned round) {
    const unsigned side = (round - 1) % 2;
    memset(s->degrees, 0, sizeof s->degrees);
    for (size_t i = 0; i < s->living; i++)
        s->degrees[s->edges[i][side]]++;
    unsigned filed[BUCKETS] = {0};
    size_t kept = 0;
    for (size_t i = 0; i < s->living; i++) {
        uint16_t node = s->edges[i][side];
        if (kind == CUCKAROO ? s->degrees[node] < 2 : s->degrees[node ^ 1] == 0)
            continue;
        filed[s->edges[i][!side] / (EDGES / BUCKETS)]++;
        memmove(s->edges[kept++], s->edges[i], sizeof s->edges[i]);
    }
    s->living = kept;
    note(&s->whole[round], (double)kept);
    for (size_t i = 0; i < BUCKETS; i++)
        note(&s->bucket[round], filed[i]);
}

/* Six deviations of the seven, since the sample's own is uncertain. */
static void assert_roomy(const tally *t, double expected, uint32_t room) {
    double mean = t->sum / t->count;
    double deviation = sqrt(t->squares / t->count - mean * mean);
    assert_true(fabs(mean - expected) < 0.07 * expected);
    assert_true(expected + 6 * deviation < room);
}

static void buckets_have_room_for_the_luckiest_graph(void **state) {
    (void)state;
    uint64_t seed = 5;
    const geometry g = {.edges = EDGES};
    for (cuckoo_kind kind = CUCKATOO; kind <= CUCKAROO; kind++) {
        simulation *s = must_alloc(1, sizeof *s);
        for (int graph = 0; graph < GRAPHS; graph++) {
            for (s->living = 0; s->living < EDGES; s->living++) {
                s->edges[s->living][0] = (uint16_t)random_below(&seed, EDGES);
                s->edges[s->living][1] = (uint16_t)random_below(&seed, EDGES);
            }
            for (unsigned round = 1; round <= ROUNDS; round++)
                trim(s, kind, round);
        }
        for (unsigned round = 1; round <= ROUNDS; round++) {
            double expected = EDGES * survival_fraction(round);
            assert_roomy(&s->whole[round], expected, survival_room(&g, round, 1));
            assert_roomy(&s->bucket[round], expected / BUCKETS,
                         survival_room(&g, round, 1.0 / BUCKETS));
        }
        free(s);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(buckets_have_room_for_the_luckiest_graph)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
