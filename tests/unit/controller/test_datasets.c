/* Leasing and light caches for the algorithms that have a dataset, in simulated time. */
#include "tests/unit/support.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/memory.h"
#include "common/number.h"
#include "controller/shares/light_caches.h"
#include "controller/shares/round_robin.h"
#include "pow/light.h"
#include "pow/words.h"
#include "tests/unit/controller/scratch.h"
#include "tests/unit/controller/stage.h"

enum { MAIN, SPARE };
enum { EPOCH = 1 << 19, OVERHEAD_MIB = 300 };

/* Octopus's dataset takes 4 GiB at first, and 16 MiB more with each epoch. */
enum { YOUNG = 10 * EPOCH, OLD = 200 * EPOCH, TOO_OLD = 300 * EPOCH };

#define JOB                                                                                        \
    "\"method\":\"mining.notify\",\"params\":[\"1\",\"%u\",\"0x%048zx%016llx\",\"0x1%056x\"]"

static job *give_job_at(stage *s, size_t which, size_t nth, uint32_t height) {
    stage_line *line = stage_line_of(s, which, nth);
    stage_run(s, 1);
    stage_say(s, line, "{" JOB "}", height, which, (unsigned long long)s->now, 0);
    return stage_newest_job(line);
}

static job *give_job(stage *s, size_t which, uint32_t height) {
    return give_job_at(s, which, 0, height);
}

/* As at a hash market, where each goes to another buyer's coin. */
static job *add_connection(stage *s, uint32_t height) {
    pool *p = &s->pools.items[MAIN];
    pool_widen(&s->pools, p, "a test needs it");
    stage_run(s, 0);
    return give_job_at(s, MAIN, p->connection_count - 1, height);
}

static stage *open_octopus(uint32_t main_height, uint32_t spare_height) {
    pool_config settings = stage_settings("conflux", "octopus");
    settings.job_timeout = 3600 * SECOND;
    stage *s = stage_open(&settings);
    give_job(s, MAIN, main_height);
    give_job(s, SPARE, spare_height);
    return s;
}

static void fit(gpu_work *w, uint64_t memory, uint64_t cap, uint64_t lacked) {
    uint32_t needs_mib[MAX_ALGORITHMS] = {0};
    needs_mib[algorithm_index("octopus")] = OVERHEAD_MIB;
    eligibility_fit(&w->able, needs_mib, memory, cap, lacked ? (uint32_t)(lacked / MIB + 1) : 0);
}

static const char *pool_of(stage *s, gpu_work *w) {
    stage_dispatch(s, w, true);
    return w->job && w->job->connection ? w->job->pool : "none";
}

static void close_stage(stage *s, gpu_work *w) {
    gpu_work_clear(w);
    stage_free(s);
}

static void a_gpu_that_a_dataset_outgrows_takes_the_next_pool(void **state) {
    (void)state;
    stage *s = open_octopus(OLD, YOUNG);
    gpu_work w = {0};
    fit(&w, 8 * GIB, 0, 0);
    assert_string_equal(pool_of(s, &w), "main");
    uint64_t last = epoch_outgrown_at(w.algorithm, w.able.dataset_room, OLD) - 1;
    assert_in_range(last, OLD, TOO_OLD);
    give_job(s, MAIN, (uint32_t)last);
    assert_string_equal(pool_of(s, &w), "main");
    assert_null(route_outgrown(&s->pools, &w.able, NULL));

    give_job(s, MAIN, (uint32_t)last + 1);
    assert_string_equal(pool_of(s, &w), "spare");
    assert_ptr_equal(route_outgrown(&s->pools, &w.able, NULL), &s->pools.items[MAIN]);
    give_job(s, SPARE, TOO_OLD);
    assert_string_equal(pool_of(s, &w), "none");
    assert_contains(w.obstacle, "fits in its memory");
    assert_ptr_equal(route_outgrown(&s->pools, &w.able, NULL), &s->pools.items[MAIN]);
    give_job(s, MAIN, TOO_OLD + EPOCH);
    assert_ptr_equal(route_outgrown(&s->pools, &w.able, NULL), &s->pools.items[SPARE]);

    give_job(s, MAIN, (uint32_t)last);
    assert_string_equal(pool_of(s, &w), "main");
    assert_int_equal(w.job->offer.header.height, last);
    close_stage(s, &w);
}

static void a_gpu_keeps_to_the_connections_whose_datasets_fit(void **state) {
    (void)state;
    stage *s = open_octopus(TOO_OLD, YOUNG);
    const job *fitting = add_connection(s, OLD);
    gpu_work w = {0};
    fit(&w, 8 * GIB, 0, 0);
    assert_string_equal(pool_of(s, &w), "main");
    assert_ptr_equal(w.job, fitting);
    give_job_at(s, MAIN, 1, TOO_OLD);
    assert_string_equal(pool_of(s, &w), "spare");
    close_stage(s, &w);
}

static void a_gpu_uses_up_its_coins_nonces_before_it_takes_anothers(void **state) {
    (void)state;
    stage *s = open_octopus(OLD, YOUNG);
    gpu_work w = {0};
    fit(&w, 24 * GIB, 0, 0);
    assert_string_equal(pool_of(s, &w), "main");
    const job *other = add_connection(s, TOO_OLD), *same = add_connection(s, OLD);
    w.job->leasing.spent = true;
    assert_true(stage_dispatch(s, &w, true).lease && w.job == same);

    /* Its nonces run low, and every new connection goes to the other coin. */
    stage_say(s, stage_line_of(s, MAIN, 2), "{\"xn\":\"01020304\"," JOB "}", OLD, (size_t)MAIN,
              0ULL, 0);
    const size_t *connections = &s->pools.items[MAIN].connection_count;
    for (unsigned seconds = 0; !epoch_same(&w.job->epoch, &other->epoch); seconds++) {
        assert_true(seconds < 1000);
        const size_t before = *connections;
        stage_dispatch(s, &w, true);
        stage_run(s, SECOND);
        if (*connections > before)
            give_job_at(s, MAIN, before, TOO_OLD);
    }
    assert_true(stage_newest_job(stage_line_of(s, MAIN, 2))->leasing.spent);
    assert_int_equal(*connections, 5);

    const job *next = give_job_at(s, MAIN, w.connection_index, YOUNG);
    assert_true(stage_dispatch(s, &w, true).lease && w.job == next);
    close_stage(s, &w);
}

static void a_connection_that_is_late_for_the_next_epoch_holds_no_gpu_back(void **state) {
    (void)state;
    stage *s = open_octopus(OLD - 1, YOUNG);
    gpu_work w = {0};
    fit(&w, 24 * GIB, 0, 0);
    assert_string_equal(pool_of(s, &w), "main");
    const job *next = add_connection(s, OLD);
    add_connection(s, OLD - 1);
    w.job->leasing.spent = true;
    assert_true(stage_dispatch(s, &w, true).lease && w.job == next);
    assert_int_equal(s->pools.items[MAIN].connection_count, 3);
    close_stage(s, &w);
}

static void a_cap_and_memory_that_was_not_free_count_too(void **state) {
    (void)state;
    stage *s = open_octopus(OLD, YOUNG);
    gpu_work w = {0};
    fit(&w, 24 * GIB, 6 * GIB, 0);
    assert_string_equal(pool_of(s, &w), "spare");
    fit(&w, 24 * GIB, 0, s->pools.items[MAIN].dataset_bytes + (OVERHEAD_MIB - 1) * MIB);
    assert_string_equal(pool_of(s, &w), "spare");
    fit(&w, 0, 0, 0); /* as of a miner on the Stratum port */
    assert_string_equal(pool_of(s, &w), "main");
    close_stage(s, &w);
}

/* Returns the seconds for which the GPU has no work, once its pool has hung up for good. */
static unsigned idle_seconds(uint32_t spare_height, duration connected) {
    stage *s = open_octopus(OLD, spare_height);
    gpu_work w = {0};
    fit(&w, 24 * GIB, 0, 0);
    stage_run(s, connected);
    assert_string_equal(pool_of(s, &w), "main");
    connection_lost(stage_line_of(s, MAIN, 0)->caller, "reset", s->now);
    unsigned seconds = 0;
    for (stage_run(s, 0); strcmp(pool_of(s, &w), "none") == 0; seconds++)
        stage_run(s, SECOND);
    assert_string_equal(w.job->pool, "spare");
    close_stage(s, &w);
    return seconds;
}

static void only_a_routine_reset_is_waited_for_and_only_to_save_a_dataset(void **state) {
    (void)state;
    assert_int_equal(idle_seconds(YOUNG, 61 * SECOND), 5);
    assert_int_equal(idle_seconds(OLD + 1, 61 * SECOND), 0);
    assert_int_equal(idle_seconds(YOUNG, SECOND), 0);
}

/* Returns the seconds for which it stays at the spare, after the first pool ran out of nonces. */
static unsigned stay_seconds(uint32_t spare_height) {
    stage *s = open_octopus(OLD, spare_height);
    s->pool_configs[MAIN].max_connections = 1;
    gpu_work w = {0};
    fit(&w, 24 * GIB, 0, 0);
    assert_string_equal(pool_of(s, &w), "main");
    w.job->leasing.spent = true;
    while (strcmp(pool_of(s, &w), "main") == 0)
        stage_run(s, SECOND);
    unsigned seconds = 0;
    for (; give_job(s, MAIN, OLD) && strcmp(pool_of(s, &w), "spare") == 0; seconds++) {
        stage_run(s, SECOND);
        give_job(s, SPARE, spare_height);
    }
    assert_string_equal(w.job->pool, "main");
    close_stage(s, &w);
    return seconds;
}

static void a_gpu_does_not_change_its_dataset_with_every_job(void **state) {
    (void)state;
    assert_int_equal(stay_seconds(YOUNG), 300);
    assert_int_equal(stay_seconds(OLD), 0);
}

static void a_fee_goes_to_the_same_dataset_or_else_in_long_turns(void **state) {
    enum { FIRST, SECOND_OF_FARM, OWN };
    const double rate = 1e8;
    pool_config settings = stage_settings("conflux", "octopus");
    stage *s = stage_open(&settings);
    stage_load(s, *state,
               "{'pools': [{'name': 'a', 'url': 'f:1', 'coin': 'conflux'},"
               " {'name': 'b', 'url': 'f:2', 'coin': 'conflux'}], 'owners': [{'name': 'ann',"
               " 'fee_percent': 10, 'pools': [{'name': 'c', 'url': 'a:1', 'coin': 'conflux'}]}]}");
    stage_run(s, 0);
    give_job(s, FIRST, YOUNG);
    give_job(s, SECOND_OF_FARM, TOO_OLD);
    give_job(s, OWN, OLD);
    gpu_work w = {0};
    fit(&w, 8 * GIB, 0, 0);
    stage_match(s, &w, "rig1", "ann");
    assert_string_equal(pool_of(s, &w), "ann/c");
    w.claimed_rate = rate;
    meter_add(&w.proved, rate, s->now);
    fee_restore(&w.fee, w.algorithm, 600 * rate, 600 * rate);
    assert_string_equal(pool_of(s, &w), "ann/c");

    give_job(s, SECOND_OF_FARM, OLD);
    assert_string_equal(pool_of(s, &w), "b");
    give_job(s, SECOND_OF_FARM, TOO_OLD);
    assert_string_equal(pool_of(s, &w), "a");

    w.is_building = true;
    w.fee.min_rate = rate;
    w.fee.conduct.idling.score = 0;
    stage_run(s, SECOND);
    assert_true(pool_of(s, &w) && w.fee.conduct.idling.score == 0);
    w.is_building = false;
    stage_run(s, SECOND);
    assert_true(pool_of(s, &w) && w.fee.conduct.idling.score > 0);
    close_stage(s, &w);
}

static void two_jobs_a_second_are_each_leased_at_once_without_the_disk(void **state) {
    (void)state;
    enum { GPUS = 16 };
    stage *s = open_octopus(OLD, OLD);
    gpu_work *gpus = must_alloc(GPUS, sizeof *gpus);
    for (gpu_work *w = gpus; w < gpus + GPUS; w++) {
        fit(w, 24 * GIB, 0, 0);
        stage_dispatch(s, w, true);
    }
    for (unsigned step = 0; step < 240; step++) {
        stage_run(s, 500 * MILLISECOND);
        const job *newest = give_job(s, MAIN, OLD + step);
        for (gpu_work *w = gpus; w < gpus + GPUS; w++) {
            w->claimed_rate = 1e8;
            const lease_record *first = stage_dispatch(s, w, false).lease;
            assert_true(first && first->job == newest);
            assert_in_range(first->last - first->first + 1, 5e7, 1e8);
            for (const lease_record *old = first->older; old; old = old->older)
                assert_int_not_equal(old->state, LEASE_RECORD_OPEN);
            assert_non_null(stage_dispatch(s, w, true).lease);
        }
        assert_int_equal(s->request_count, 0);
    }
    for (gpu_work *w = gpus; w < gpus + GPUS; w++)
        gpu_work_clear(w);
    free(gpus);
    stage_free(s);
}

/* Its key sets the same bits in the filter of forgotten headers as every other's, as if that were
 * full. Returns whether the GPU gets a lease without the disk. */
static bool is_leased_at_once(stage *s, gpu_work *w, uint32_t height) {
    job *j = give_job(s, MAIN, height);
    j->offer.template_id = height;
    j->leasing.is_added = j->leasing.has_key = true;
    store_le32(j->leasing.key + 16, height);
    return stage_dispatch(s, w, false).lease != NULL;
}

static void a_new_height_is_never_taken_for_a_forgotten_header(void **state) {
    (void)state;
    stage *s = open_octopus(OLD, OLD);
    gpu_work w = {0};
    fit(&w, 24 * GIB, 0, 0);
    gpu_work_want(&w, 0, s->now);
    for (uint32_t height = OLD; height < OLD + MAX_REMEMBERED_HEADERS + 3; height++)
        assert_true(is_leased_at_once(s, &w, height));
    assert_false(is_leased_at_once(s, &w, OLD + 2));
    stage_run(s, 0);
    close_stage(s, &w);
}

/* A chain whose epochs last 10,000 s, and have caches of a few kilobytes. */
enum { SHORT_EPOCH = 1000 };

static epoch tiny_epoch_at(const algorithm *alg, uint32_t height) {
    (void)alg;
    uint32_t number = height / SHORT_EPOCH;
    return (epoch){.number = number,
                   .first_height = number * SHORT_EPOCH,
                   .last_height = (number + 1) * SHORT_EPOCH - 1,
                   .rows = 257,
                   .row_size = 128,
                   .cache_items = 31,
                   .seed_steps = number,
                   .parents = 2};
}

static const dataset_rules tiny_rules = {
    .max_height = 1000 * SHORT_EPOCH, .block_seconds = 10, .epoch_at = tiny_epoch_at};
static const algorithm tiny = {
    .name = "octopus-toy", .family = "octopus", .work_per_solution = 1, .dataset = &tiny_rules};

static stage *open_tiny(void) {
    pool_config settings = stage_settings("conflux", "octopus");
    settings.algorithm = &tiny;
    settings.job_timeout = 3600 * SECOND;
    return stage_open(&settings);
}

static job *mine(stage *s, size_t which, uint32_t height) {
    job *j = give_job(s, which, height);
    j->leasing.is_added = true;
    return j;
}

/* Reviews until no build is left, and returns the number of caches. */
static size_t settle(light_caches *all, stage *s) {
    for (unsigned calm = 0;; usleep(200)) {
        light_caches_review(all, &s->pools, s->now);
        size_t begun = 0, built = 0;
        for (size_t i = 0; i < MAX_CACHES; i++) {
            begun += all->entries[i].store != NULL;
            built += all->entries[i].cache != NULL;
        }
        calm = begun == built ? calm + 1 : 0;
        if (calm == 2)
            return built;
    }
}

static bool is_ready(light_caches *all, const job *j, instant now) {
    const light_cache *cache = light_caches_hold(all, j, now);
    assert_true(!cache || epoch_same(&cache->of, &j->epoch));
    light_caches_release(all, cache);
    return cache != NULL;
}

static void caches_are_shared_built_ahead_and_freed(void **state) {
    (void)state;
    stage *s = open_tiny();
    light_caches all = {0};
    give_job(s, MAIN, 500);
    assert_int_equal(settle(&all, s), 0);
    mine(s, MAIN, 500);
    mine(s, SPARE, 501);
    assert_int_equal(settle(&all, s), 1);
    mine(s, MAIN, 950);
    assert_int_equal(settle(&all, s), 2);
    assert_true(is_ready(&all, mine(s, MAIN, 1000), s->now));
    assert_true(is_ready(&all, mine(s, MAIN, 999), s->now));

    mine(s, MAIN, 1001);
    mine(s, SPARE, 1001);
    s->now += CACHE_MARGIN / 2;
    assert_int_equal(settle(&all, s), 2);
    s->now += CACHE_MARGIN / 2;
    assert_int_equal(settle(&all, s), 1);
    mine(s, MAIN, 1000); /* as a pool that tells only the seed */
    assert_int_equal(settle(&all, s), 2);
    light_caches_close(&all);
    stage_free(s);
}

static void a_pool_that_flips_epochs_holds_few_caches_and_takes_no_others(void **state) {
    (void)state;
    stage *s = open_tiny();
    light_caches all = {0};
    const job *steady = mine(s, SPARE, 500);
    const job *first = mine(s, MAIN, 1500);
    settle(&all, s);
    const light_cache *held = light_caches_hold(&all, first, s->now);
    for (uint32_t flip = 2; flip < 3 * MAX_CACHES; flip++) {
        const job *j = mine(s, MAIN, flip * SHORT_EPOCH + 500);
        assert_in_range(settle(&all, s), 2, SPARE_CACHES_OF_A_POOL + 2);
        assert_true(is_ready(&all, steady, s->now));
        if (flip % 4 > 0)
            continue;
        s->now += SECOND;
        settle(&all, s);
        assert_true(is_ready(&all, j, s->now));
    }
    assert_int_equal(held->of.number, 1);
    light_caches_release(&all, held);
    light_caches_close(&all);
    stage_free(s);
}

static void each_coin_of_a_pools_connections_keeps_its_cache_up_to_a_limit(void **state) {
    (void)state;
    stage *s = open_tiny();
    light_caches all = {0};
    job *jobs[2 * MAX_EPOCHS_OF_A_POOL];
    for (uint32_t i = 0; i < COUNT_OF(jobs); i++) {
        const uint32_t height = i * SHORT_EPOCH + 500;
        jobs[i] = i == 0 ? give_job(s, MAIN, height) : add_connection(s, height);
        jobs[i]->leasing.is_added = true;
    }
    for (size_t i = MAX_EPOCHS_OF_A_POOL; i < COUNT_OF(jobs); i++, s->now += 2 * SECOND) {
        settle(&all, s);
        assert_false(is_ready(&all, jobs[i], s->now));
        assert_true(settle(&all, s) <= MAX_EPOCHS_OF_A_POOL + SPARE_CACHES_OF_A_POOL);
        assert_true(is_ready(&all, jobs[i], s->now));
        for (size_t k = 0; k < MAX_EPOCHS_OF_A_POOL; k++)
            assert_true(is_ready(&all, jobs[k], s->now));
    }
    light_caches_close(&all);
    stage_free(s);
}

/* As a hash market does, whose jobs have only a seed. */
static void a_cache_that_is_built_ahead_displaces_none_in_use(void **state) {
    (void)state;
    stage *s = open_tiny();
    light_caches all = {0};
    for (unsigned turn = 0; turn < 40; turn++) {
        const job *j = mine(s, MAIN, turn % 2 ? 7 * SHORT_EPOCH : SHORT_EPOCH);
        assert_true(is_ready(&all, j, s->now) || turn < 2);
        for (int half = 0; half < 2; half++, s->now += 30 * SECOND)
            settle(&all, s);
    }
    light_caches_close(&all);
    stage_free(s);
}

static void solutions_of_one_cache_are_verified_together_and_in_their_order(void **state) {
    (void)state;
    static const light_cache one, other;
    static const size_t cache_of[] = {0, 0, 0, 0, 0, 1, 1, 0}, sizes[] = {4, 1, 2, 1, 0};
    verifier_task tasks[COUNT_OF(cache_of)], *batch[MAX_VERIFIED_AT_ONCE], *next = tasks;
    verifier_lane lanes[COUNT_OF(cache_of)] = {0};
    round_robin turns = {0};
    for (size_t i = 0; i < COUNT_OF(tasks); i++) {
        tasks[i] = (verifier_task){.algorithm = algorithm_named("kawpow"),
                                   .cache = cache_of[i] ? &other : &one};
        round_robin_add(&turns, &lanes[i], &tasks[i]);
    }
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        assert_int_equal(round_robin_take_batch(&turns, batch), sizes[i]);
        for (size_t k = 0; k < sizes[i]; k++)
            assert_ptr_equal(batch[k], next++);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_gpu_that_a_dataset_outgrows_takes_the_next_pool),
        cmocka_unit_test(a_gpu_keeps_to_the_connections_whose_datasets_fit),
        cmocka_unit_test(a_gpu_uses_up_its_coins_nonces_before_it_takes_anothers),
        cmocka_unit_test(a_connection_that_is_late_for_the_next_epoch_holds_no_gpu_back),
        cmocka_unit_test(a_cap_and_memory_that_was_not_free_count_too),
        cmocka_unit_test(only_a_routine_reset_is_waited_for_and_only_to_save_a_dataset),
        cmocka_unit_test(a_gpu_does_not_change_its_dataset_with_every_job),
        scratch_test(a_fee_goes_to_the_same_dataset_or_else_in_long_turns),
        cmocka_unit_test(two_jobs_a_second_are_each_leased_at_once_without_the_disk),
        cmocka_unit_test(a_new_height_is_never_taken_for_a_forgotten_header),
        cmocka_unit_test(caches_are_shared_built_ahead_and_freed),
        cmocka_unit_test(a_pool_that_flips_epochs_holds_few_caches_and_takes_no_others),
        cmocka_unit_test(each_coin_of_a_pools_connections_keeps_its_cache_up_to_a_limit),
        cmocka_unit_test(a_cache_that_is_built_ahead_displaces_none_in_use),
        cmocka_unit_test(solutions_of_one_cache_are_verified_together_and_in_their_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
