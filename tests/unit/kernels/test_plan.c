/* Plans for GPUs of every size, which need no GPU to make. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "common/number.h"
#include "kernels/cuckoo/plan.h"
#include "kernels/solver.h"
#include "tests/unit/support.h"

static const device gpus[] = {
    {.largest_buffer = 20 * GIB,
     .local_memory = 49152,
     .largest_group = 1024,
     .compute_units = 132},
    {.largest_buffer = 4 * GIB, .local_memory = 32768, .largest_group = 256, .compute_units = 36},
    {.largest_buffer = 1 * GIB, .local_memory = 65536, .largest_group = 256, .compute_units = 20},
    {.kind = DEVICE_CPU, .largest_buffer = 2 * GIB, .local_memory = 32768, .largest_group = 4096},
};

/* The launches from the first that fills a segment to the last that reads it. */
typedef struct {
    size_t born, read;
    uint64_t start, end; /* bytes, with the buffer's number on top */
} lifetime;

static uint32_t size_filed(kernel_id kernel) {
    switch (kernel) {
    case SEED_PAIRS:
    case TRIM_EXACT:
    case TRIM_FOLDED:
    case TRIM_TO_PAIRS:
        return 8;
    case SEED_INDICES:
    case SEED_LIVING:
    case TRIM_TO_INDICES:
    case TRIM_TO_LOSERS:
        return 4;
    default:
        return 0;
    }
}

static lifetime born_at(const schedule *s, const geometry *g, uint32_t place, uint64_t bytes,
                        size_t when) {
    uint64_t buffer = place >> PLACE_BITS;
    uint64_t start = (uint64_t)(place - (buffer << PLACE_BITS)) * PLACE_UNIT;
    assert_true(start >= g->margin && start + bytes <= s->arena_bytes[buffer]);
    return (lifetime){when, 0, buffer << 40 | start, buffer << 40 | (start + bytes)};
}

static void note_filling(lifetime *lives, const schedule *s, const geometry *g, size_t when) {
    const launch *l = &s->launches[when];
    bool seeding = l->kernel <= SEED_LIVING;
    uint32_t first = l->step.sink + (seeding ? l->step.first_column : 0);
    for (uint32_t i = first; i < first + (seeding ? l->step.columns : g->coarse); i++) {
        const segment own = s->segments[i];
        assert_int_equal(lives[i].read, 0);
        if (lives[i].born == 0)
            lives[i] =
                born_at(s, g, own.place, (uint64_t)own.capacity * size_filed(l->kernel), when);
    }
}

static void note_reading(lifetime *lives, const launch *l, const geometry *g, size_t when) {
    for (uint32_t i = 0; i < l->groups[1] * l->groups[2]; i++) {
        lifetime *own = &lives[l->step.source + i / l->groups[2] * g->coarse +
                               l->step.first_column + i % l->groups[2]];
        assert_true(own->born > 0 && own->read == 0);
        own->read = when;
    }
}

static int by_start(const void *a, const void *b) {
    uint64_t left = ((const lifetime *)a)->start;
    uint64_t right = ((const lifetime *)b)->start;
    return (left > right) - (left < right);
}

/* A round's bitmap of done edges lives through all of its seeding. Returns how many there are. */
static size_t note_done_bitmaps(lifetime *lives, const schedule *s, const geometry *g) {
    size_t count = 0;
    uint32_t row = UINT32_MAX;
    for (size_t i = 0; i < s->launch_count; i++) {
        const step_parameters *step = &s->launches[i].step;
        if (step->done_bitmap == 0)
            continue;
        if (step->sink != row)
            lives[count++] = born_at(s, g, step->done_bitmap, g->edges / 8, i);
        row = step->sink;
        lives[count - 1].read = i;
    }
    return count;
}

/* The seeders take just the edges that the next graph skips, once the first row has been read and
 * cleared. That row then lives a second time, to the end. Returns the lives that this adds. */
static size_t note_seeders(lifetime *again, const lifetime *first_row, const schedule *s,
                           const geometry *g) {
    const uint64_t group_edges = (uint64_t)g->threads * BLOCK_EDGES;
    uint64_t seeded = 0;
    size_t cleared = 0;
    for (size_t i = s->after_seeders; i < s->launch_count; i++) {
        const launch *l = &s->launches[i];
        cleared = l->kernel == CLEAR_SEEDS ? i : cleared;
        if (l->step.seeders == 0)
            continue;
        assert_true(cleared > first_row[g->coarse - 1].read && i < s->first_recovery);
        assert_int_equal(l->step.first_edge, seeded);
        assert_true(l->step.seeders * group_edges * l->groups[1] * l->groups[2] >=
                    l->step.seeded_edges);
        seeded += l->step.seeded_edges;
    }
    uint64_t skipped = 0;
    for (size_t i = 1; i < s->after_seeders; i++)
        skipped += s->launches[i].groups[0] * group_edges;
    assert_int_equal(seeded, skipped);
    for (uint32_t i = 0; seeded > 0 && i < g->coarse; i++)
        again[i] = (lifetime){cleared, s->launch_count, first_row[i].start, first_row[i].end};
    return seeded > 0 ? g->coarse : 0;
}

/* Every segment is read once, after its last writing, and no two share bytes while they live. */
static void assert_sound(const schedule *s, const geometry *g) {
    lifetime *lives = must_alloc(s->segment_count + g->coarse + s->passes, sizeof *lives);
    for (size_t i = 0; i < s->launch_count; i++) {
        kernel_id kernel = s->launches[i].kernel;
        if (size_filed(kernel) > 0)
            note_filling(lives, s, g, i);
        if ((kernel >= SPLIT_EXACT && kernel <= SPLIT_LOSERS) || kernel == CHAIN_EDGES)
            note_reading(lives, &s->launches[i], g, i);
    }
    size_t count = s->segment_count;
    count += note_seeders(lives + count, lives, s, g);
    count += note_done_bitmaps(lives + count, s, g);
    qsort(lives, count, sizeof *lives, by_start);
    for (size_t i = 0; i < count; i++) {
        assert_true(lives[i].born > 0 && lives[i].read > lives[i].born);
        for (size_t j = i + 1; j < count && lives[j].start < lives[i].end; j++)
            assert_true(lives[i].read < lives[j].born || lives[j].read < lives[i].born);
    }
    free(lives);
}

static void every_budget_from_the_least_gets_a_sound_plan(void **state) {
    (void)state;
    uint64_t seed = 3;
    for (size_t i = 0; i < algorithm_count() * COUNT_OF(gpus); i++) {
        if (strcmp(algorithm_at(i / COUNT_OF(gpus))->family, "cuckoo") != 0)
            continue;
        const device *gpu = &gpus[i % COUNT_OF(gpus)];
        geometry g = geometry_choose(algorithm_at(i / COUNT_OF(gpus)), gpu);
        error err;
        assert_true(geometry_check(&g, gpu, &err));
        const uint64_t least = plan_min_memory(&g);
        for (uint64_t spread = 0; spread <= 8; spread = 7 * spread + 1) {
            uint64_t bytes = least + random_below(&seed, spread * least + 1);
            plan p;
            if (!plan_choose(&p, &g, bytes, &(plan_terms){0}, &err))
                fail_msg("%s: %s", algorithm_at(i / COUNT_OF(gpus))->name, err.text);
            assert_true(schedule_memory(&p.work) <= bytes);
            assert_true(p.work.scratch_bytes <= gpu->largest_buffer);
            for (size_t buffer = 0; buffer < ARENA_BUFFERS; buffer++)
                assert_true(p.work.arena_bytes[buffer] <= gpu->largest_buffer);
            assert_sound(&p.work, &g);
            schedule_free(&p.work);
        }
    }
}

static void less_memory_takes_a_leaner_plan(void **state) {
    (void)state;
    static const struct {
        uint64_t gib;
        const char *plan;
    } steps[] = {{48, "wide, 1 pass, overlapped"},
                 {22, "narrow, 1 pass, overlapped"},
                 {14, "slim"},
                 {8, "lean"},
                 {5, "tight"}};
    error err;
    geometry g = geometry_choose(algorithm_find("cuckatoo32", &err), &gpus[1]);
    double faster = 0;
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        plan p;
        assert_true(plan_choose(&p, &g, steps[i].gib * GIB, &(plan_terms){0}, &err));
        assert_contains(p.description, steps[i].plan);
        assert_true(p.work.cost > faster);
        faster = p.work.cost;
        schedule_free(&p.work);
    }
}

/* Around here `narrow` begins to fit in one pass, but with little room for its scratch buffer. */
static void more_memory_does_not_take_a_slower_plan(void **state) {
    (void)state;
    error err;
    const geometry g = geometry_choose(algorithm_find("cuckatoo30", &err), &gpus[1]);
    double before = INFINITY;
    for (uint64_t mib = 5200; mib < 5600; mib += 40) {
        plan p;
        assert_true(plan_choose(&p, &g, mib * MIB, &(plan_terms){0}, &err));
        assert_true(p.work.cost < 1.01 * before);
        before = p.work.cost;
        schedule_free(&p.work);
    }
}

static void what_cannot_run_is_refused_with_the_reason(void **state) {
    (void)state;
    error err;
    const algorithm *alg = algorithm_find("cuckatoo32", &err);
    device gpu = gpus[1];
    assert_true(solver_min_memory(alg, &gpus[0]) < 53 * GIB / 10);
    gpu.memory_bytes = 4 * GIB;
    assert_null(solver_open(alg, &gpu, &(solver_options){0}, &err));
    assert_contains(err.text, "cuckatoo32 needs 4.");
    assert_contains(err.text, "the GPU has 4.0 GiB");

    geometry g = geometry_choose(alg, &gpu);
    plan p;
    assert_false(plan_choose(&p, &g, 8 * GIB, &(plan_terms){.name = "wide"}, &err));
    assert_contains(err.text, "the plan wide does not fit 8.0 GiB");

    assert_true(solver_suits(alg, &gpu, &err));
    gpu.largest_buffer = 256 * MIB;
    assert_false(solver_suits(alg, &gpu, &err));
    assert_contains(err.text, "and the driver allows 256");
    gpu.largest_group = 128;
    assert_false(solver_suits(alg, &gpu, &err));
    assert_contains(err.text, "cuckatoo32 needs work-groups of 256");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_budget_from_the_least_gets_a_sound_plan),
        cmocka_unit_test(less_memory_takes_a_leaner_plan),
        cmocka_unit_test(more_memory_does_not_take_a_slower_plan),
        cmocka_unit_test(what_cannot_run_is_refused_with_the_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
