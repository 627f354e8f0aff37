/* 1,200 cards on cn/0 in simulated time, whose finds queue for simulated verifier threads. Leasing,
 * the budget and the order of the queue are the controller's own. */
#include "tests/unit/support.h"

#include <math.h>
#include <stdlib.h>

#include "common/memory.h"
#include "controller/shares/turns.h"
#include "controller/upstream/target.h"
#include "controller/work/sizing.h"
#include "tests/unit/controller/stage.h"

#define STEP (5 * MILLISECOND)
#define BATCH_TIME (2 * SECOND)
#define WARM_UP (120 * SECOND)
#define LENGTH (600 * SECOND)
#define RATE 11e3

enum { CARDS = 1200, CARDS_PER_RIG = 8, MOST_THREADS = 8, STEPS_PER_BATCH = BATCH_TIME / STEP };

typedef struct {
    verifier_task task; /* first, so that a task is its find */
    instant arrived;
    bool is_first_share; /* no other share for the pool was waiting as it came */
} queued_find;

typedef struct {
    seat seat;
    struct {
        u256 target;
        double left; /* hashes */
    } held[2];
    size_t held_count;
} card;

typedef struct {
    size_t threads;
    duration cost;

    stage *stage;
    instant began;
    uint64_t seed;
    card cards[CARDS];
    verifier_lane lanes[CARDS / CARDS_PER_RIG];
    turns turns;
    instant busy_until[MOST_THREADS]; /* 0 while idle */
    u256 pool_target;

    size_t shares_waiting, longest_queue, longest_steady_queue;
    size_t steady_shares, steady_finds, hardened_leases;
    duration longest_wait_of_first, longest_steady_wait;
} farm;

static double random_fraction(farm *f) {
    return (double)((random_next(&f->seed) >> 11) + 1) * 0x1p-53;
}

static bool is_steady(const farm *f) {
    return f->stage->now - f->began >= WARM_UP;
}

static void add_find(farm *f, size_t index, bool for_pool) {
    queued_find *added = must_alloc(1, sizeof *added);
    added->task.promise = for_pool ? &f->pool_target : NULL;
    added->arrived = f->stage->now;
    added->is_first_share = for_pool && f->shares_waiting++ == 0;
    turns_add(&f->turns, &f->lanes[index / CARDS_PER_RIG], &added->task);
    budget *b = &f->stage->dispatcher.budget;
    budget_queued(b);
    size_t *longest = is_steady(f) ? &f->longest_steady_queue : &f->longest_queue;
    *longest = MAX(*longest, b->waiting);
}

/* A batch's finds come together at its end. */
static void end_batch(farm *f, size_t index) {
    card *c = &f->cards[index];
    double hashes = RATE * BATCH_TIME / SECOND;
    if (c->held_count > 0) {
        double difficulty = target_difficulty(&c->held[0].target);
        double pool_fraction = difficulty / target_difficulty(&f->pool_target);
        for (double rest = hashes; (rest += difficulty * log(random_fraction(f))) > 0;)
            add_find(f, index, random_fraction(f) <= pool_fraction);
        c->seat.claimed_rate = RATE;
        if ((c->held[0].left -= hashes) <= 0) {
            c->held[0] = c->held[1];
            c->held_count--;
        }
    }
    const grant *g = c->held_count < 2 ? stage_dispatch(f->stage, &c->seat, true).lease : NULL;
    if (!g)
        return;
    c->held[c->held_count].target = g->target;
    c->held[c->held_count++].left = (double)(g->last - g->first + 1);
    f->hardened_leases += seat_is_hardened(&c->seat);
}

static void note_start(farm *f, const queued_find *next) {
    duration wait = f->stage->now - next->arrived;
    f->steady_finds += is_steady(f);
    if (!next->task.promise) {
        assert_int_equal(f->shares_waiting, 0);
        return;
    }
    f->shares_waiting--;
    f->steady_shares += is_steady(f);
    if (is_steady(f))
        f->longest_steady_wait = MAX(f->longest_steady_wait, wait);
    if (next->is_first_share)
        f->longest_wait_of_first = MAX(f->longest_wait_of_first, wait);
}

static void run_threads(farm *f) {
    for (instant *until = f->busy_until; until < f->busy_until + f->threads; until++) {
        if (*until > f->stage->now)
            continue;
        if (*until > 0)
            budget_verified(&f->stage->dispatcher.budget, f->cost);
        queued_find *next = (queued_find *)turns_take(&f->turns);
        *until = next ? f->stage->now + f->cost : 0;
        if (next)
            note_start(f, next);
        free(next);
    }
}

static void open_farm(farm *f) {
    pool_config settings = stage_settings("cryptonote", "cn/0");
    settings.job_timeout = 2 * LENGTH;
    f->stage = stage_open(&settings);
    f->stage->dispatcher.budget = budget_make(f->threads);
    f->began = f->stage->now;
    for (size_t i = 0; i < CARDS; i++)
        fitness_add(&f->cards[i].seat.able, algorithm_index("cn/0"));
}

static void close_farm(farm *f) {
    for (verifier_task *left = turns_take(&f->turns); left; left = turns_take(&f->turns))
        free(left);
    for (size_t i = 0; i < CARDS; i++)
        seat_clear(&f->cards[i].seat);
    const budget *b = &f->stage->dispatcher.budget;
    assert_true(b->gpus == 0 && b->shares_per_second == 0);
    stage_free(f->stage);
    free(f);
}

/* Of the threads' time, once the farm is steady. */
static double load(const farm *f, size_t finds) {
    return (double)finds * (double)f->cost / (double)f->threads / (LENGTH - WARM_UP);
}

/* All cards start within one batch's time. */
static farm *run(const char *target, size_t threads, duration cost) {
    farm *f = must_alloc(1, sizeof *f);
    f->threads = threads;
    f->cost = cost;
    open_farm(f);
    stage_line *line = stage_line_of(f->stage, 0, 0);
    for (unsigned step = 0; step < LENGTH / STEP; step++) {
        if (step % (WARM_UP / STEP) == 0) {
            stage_cryptonote_job(f->stage, line, 1, 2 * step, 0, target);
            f->pool_target = stage_newest_job(line)->offer.target;
        }
        for (size_t i = step % STEPS_PER_BATCH; i < CARDS; i += STEPS_PER_BATCH)
            end_batch(f, i);
        run_threads(f);
        stage_run(f->stage, STEP);
    }
    print_message(
        "difficulty %.0f, %zu threads at %d ms: %.0f %% busy, %.0f %% with shares; at most "
        "%zu finds queued at the start and %zu later; a share waited %d ms at most, or %d "
        "behind other shares\n",
        target_difficulty(&f->pool_target), threads, (int)(cost / MILLISECOND),
        100 * load(f, f->steady_finds), 100 * load(f, f->steady_shares), f->longest_queue,
        f->longest_steady_queue, (int)(f->longest_wait_of_first / MILLISECOND),
        (int)(f->longest_steady_wait / MILLISECOND));
    assert_in_range(f->longest_wait_of_first, 0, cost);
    assert_in_range(f->longest_steady_queue, 1, 64);
    return f;
}

/* At one find in ten seconds from each card, they would need three such threads. */
static void local_finds_take_a_fifth_of_the_threads_and_never_delay_a_share(void **state) {
    (void)state;
    const duration costs[] = {25 * MILLISECOND, 100 * MILLISECOND};
    for (size_t i = 0; i < COUNT_OF(costs); i++) {
        farm *f = run("ad010000", 1, costs[i]);
        assert_float_equal(load(f, f->steady_finds), BUDGET_FOR_PROOF, 0.03);
        assert_int_equal(f->hardened_leases, 0);
        assert_in_range(f->longest_queue, 1, 500);
        double expected =
            CARDS * RATE * (LENGTH - WARM_UP) / SECOND / target_difficulty(&f->pool_target);
        assert_float_equal(f->steady_shares / expected, 1, 0.15);
        close_farm(f);
    }
}

/* Its shares would need 33 threads. */
static void a_pool_that_is_too_easy_gets_the_shares_that_can_be_verified(void **state) {
    (void)state;
    for (size_t threads = 1; threads <= MOST_THREADS; threads += MOST_THREADS - 1) {
        farm *f = run("b88d0600", threads, 25 * MILLISECOND);
        assert_float_equal(load(f, f->steady_shares), BUDGET_FOR_POOLS, 0.03);
        assert_int_equal(f->steady_finds, f->steady_shares);
        assert_true(seat_is_hardened(&f->cards[0].seat));
        assert_in_range(f->longest_queue, 1, 2000 * threads);
        close_farm(f);
    }
}

static void an_easy_pool_costs_a_hard_one_no_share(void **state) {
    (void)state;
    const algorithm *alg = algorithm_at(algorithm_index("cn/0"));
    budget b = budget_make(1);
    budget_part parts[2] = {0};
    u256 easy = target_of_difficulty(1), hard = target_of_difficulty(20000);
    budget_enter(&b, &parts[0], alg, RATE, &easy);
    budget_enter(&b, &parts[1], alg, RATE, &hard);
    assert_true(target_difficulty((u256[]){budget_target(&b, alg, RATE, 10 * SECOND, &easy)}) >
                500);
    assert_memory_equal(budget_target(&b, alg, RATE, 10 * SECOND, &hard).bytes, &hard, sizeof hard);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(local_finds_take_a_fifth_of_the_threads_and_never_delay_a_share),
        cmocka_unit_test(a_pool_that_is_too_easy_gets_the_shares_that_can_be_verified),
        cmocka_unit_test(an_easy_pool_costs_a_hard_one_no_share),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
