/* GPUs that find no room at a pool. */
#include "tests/unit/support.h"

#include <string.h>

#include "common/memory.h"
#include "tests/unit/controller/stage.h"

enum { MAIN, SPARE };

static stage *open_with_one_connection(const char *protocol, const char *algorithm_name) {
    pool_config settings = stage_settings(protocol, algorithm_name);
    settings.max_connections = 1;
    return stage_open(&settings);
}

static size_t count_at(const gpu_work *gpus, size_t count, const char *name) {
    size_t found = 0;
    for (size_t i = 0; i < count; i++)
        found += gpus[i].job && !gpus[i].obstacle && strcmp(gpus[i].job->pool, name) == 0;
    return found;
}

/* Returns the leases that were given. */
static size_t sweep(stage *s, gpu_work *gpus, size_t count, unsigned seconds, bool wants) {
    size_t leases = 0;
    for (; seconds > 0; seconds--, stage_run(s, SECOND)) {
        for (size_t i = 0; i < count; i++)
            leases += stage_dispatch(s, &gpus[i], wants).lease != NULL;
    }
    return leases;
}

static void gpus_past_a_limit_on_shares_take_the_next_pool_and_return_to_room(void **state) {
    (void)state;
    stage *s = open_with_one_connection("dcrpool", "blake3-decred");
    for (size_t which = MAIN; which <= SPARE; which++) {
        stage_line *line = stage_line_of(s, which, 0);
        stage_log_in(s, line, which ? "0000000a" : "0000000b", 4);
        stage_say(s, line, "{\"method\":\"mining.set_difficulty\",\"params\":[18.5]}");
        stage_dcrpool_job(s, line, 1, 2, true);
    }
    gpu_work gpus[12] = {0};
    for (size_t i = 0; i < COUNT_OF(gpus); i++)
        eligibility_add(&gpus[i].able, algorithm_index("blake3-decred"));
    sweep(s, gpus, COUNT_OF(gpus), 4, true);
    size_t room = count_at(gpus, COUNT_OF(gpus), "main");
    assert_in_range(room, 6, 11);
    assert_int_equal(count_at(gpus, COUNT_OF(gpus), "spare"), COUNT_OF(gpus) - room);

    assert_int_equal(sweep(s, gpus, COUNT_OF(gpus), 5, false), 0);
    stage_dcrpool_job(s, stage_line_of(s, MAIN, 0), 2, 4, true);
    assert_int_equal(sweep(s, gpus, COUNT_OF(gpus), 5, false), room);

    gpu_work_clear(&gpus[0]);
    assert_int_equal(sweep(s, gpus, COUNT_OF(gpus), 1, false), 1);
    assert_int_equal(count_at(gpus, COUNT_OF(gpus), "main"), room);
    for (size_t i = 0; i < COUNT_OF(gpus); i++)
        gpu_work_clear(&gpus[i]);
    stage_free(s);
}

/* Main leaves 256 nonces, and the GPU asks until they are gone. */
static void spend_main(stage *s, gpu_work *gpu) {
    stage_job(s, stage_line_of(s, MAIN, 0), 7, 0, 1, 8);
    stage_job(s, stage_line_of(s, SPARE, 0), 7, 0, 2, 64);
    for (int i = 0; i < 100; i++) {
        sweep(s, gpu, 1, 1, true);
        assert_true(i < 2 || gpu->job);
    }
}

static void a_gpu_takes_the_next_pool_until_spent_nonces_are_renewed(void **state) {
    (void)state;
    stage *s = open_with_one_connection("grin", "cuckatoo15");
    gpu_work gpu = stage_gpu_work();
    spend_main(s, &gpu);
    assert_int_equal(count_at(&gpu, 1, "spare"), 1);
    stage_job(s, stage_line_of(s, MAIN, 0), 7, 1, 3, 8);
    sweep(s, &gpu, 1, 2, false);
    assert_int_equal(count_at(&gpu, 1, "main"), 1);
    gpu_work_clear(&gpu);
    stage_free(s);
}

static void an_owners_gpu_without_room_goes_to_the_farm_only_by_its_setting(void **state) {
    (void)state;
    for (int falls_back = 0; falls_back <= 1; falls_back++) {
        stage *s = open_with_one_connection("grin", "cuckatoo15");
        gpu_work gpu = stage_gpu_work();
        gpu.able.unmatched = 1 << MAIN;
        gpu.able.own_count = 1;
        gpu.able.shuns_farm = !falls_back;
        spend_main(s, &gpu);
        assert_int_equal(count_at(&gpu, 1, "spare"), falls_back);
        gpu_work_clear(&gpu);
        stage_free(s);
    }
}

static void a_gpu_takes_the_next_pool_while_the_disk_reserves_no_nonces(void **state) {
    (void)state;
    stage *s = stage_new("grin");
    gpu_work gpu = stage_gpu_work();
    s->disk_fails = true;
    stage_job(s, stage_line_of(s, MAIN, 0), 7, 0, 1, 32);
    stage_job(s, stage_line_of(s, SPARE, 0), 7, 0, 2, 64);
    sweep(s, &gpu, 1, 2, true);
    assert_int_equal(count_at(&gpu, 1, "spare"), 1);
    s->disk_fails = false;
    sweep(s, &gpu, 1, 2, false);
    assert_int_equal(count_at(&gpu, 1, "main"), 1);
    gpu_work_clear(&gpu);
    stage_free(s);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gpus_past_a_limit_on_shares_take_the_next_pool_and_return_to_room),
        cmocka_unit_test(a_gpu_takes_the_next_pool_until_spent_nonces_are_renewed),
        cmocka_unit_test(an_owners_gpu_without_room_goes_to_the_farm_only_by_its_setting),
        cmocka_unit_test(a_gpu_takes_the_next_pool_while_the_disk_reserves_no_nonces),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
