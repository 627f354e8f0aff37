/* Owners' rigs and their fees, in simulated time. A GPU finds at random, as its leases' targets
 * allow, and hears of its orders a second late. */
#include "tests/unit/support.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "controller/model/target.h"
#include "tests/unit/controller/scratch.h"
#include "tests/unit/controller/stage.h"

enum { FARM_MWC, FARM_GRIN, ANN_MAIN, ANN_SPARE, POOL_COUNT };
enum { HOUR = 3600, POOL_DIFFICULTY = 2000, MAX_HELD = 4 };

#define RATE 420.0 /* graphs a second: at the farm's target, one solution in 20 is a share */

#define FARM_POOLS                                                                                 \
    "'pools': [{'name': 'mwc', 'url': 'f:1', 'algorithm': 'cuckatoo16'},"                          \
    " {'name': 'grin', 'url': 'f:2', 'algorithm': 'cuckatoo15', 'match': {'rig': 'farm-*'}}]"
#define ANN(keys)                                                                                  \
    "{" FARM_POOLS ", 'owners': [{'name': 'ann', " keys " 'pools': ["                              \
    " {'name': 'main', 'url': 'a:1', 'algorithm': 'cuckatoo15'},"                                  \
    " {'name': 'spare', 'url': 'a:2', 'algorithm': 'cuckatoo15'}]},"                               \
    " {'name': 'cleo', 'pools': 'farm'}]}"
#define TEN_PERCENT ANN("'fee_percent': 10,")

typedef enum { HONEST, SHUNS_FEE, HIDES_LOCAL_SOLUTIONS, WITHHOLDS_FEE_SHARES } conduct;

typedef struct {
    stage *stage;
    unsigned second;
    bool down[POOL_COUNT];
    uint64_t seed;

    gpu_work work;
    conduct conduct;
    double claim;
    struct {
        lease_record *lease;
        double left;
    } held[MAX_HELD];
    size_t held_count;

    double searched[FOR_FEE + 1], proved[FOR_FEE + 1];
    unsigned idle_seconds, turns, aborts, longest_turn, turn_length;
    bool suspected;
} world;

static void begin(world *w, const char *folder, const char *text, uint64_t seed) {
    *w = (world){.stage = stage_new("grin"), .seed = seed, .work = stage_gpu_work(), .claim = RATE};
    eligibility_add(&w->work.able, algorithm_index("cuckatoo16"));
    stage_load(w->stage, folder, text);
    stage_match(w->stage, &w->work, "rig1", "ann");
}

static void drop(world *w, size_t index) {
    lease_record_release(w->held[index].lease);
    memmove(w->held + index, w->held + index + 1, (--w->held_count - index) * sizeof *w->held);
}

static void end(world *w) {
    while (w->held_count > 0)
        drop(w, 0);
    gpu_work_clear(&w->work);
    stage_free(w->stage);
}

static void play_pools(world *w) {
    static const unsigned job_seconds[POOL_COUNT] = {240, 15, 15, 240};
    stage *s = w->stage;
    for (size_t i = 0; i < POOL_COUNT; i++) {
        stage_line *line = stage_line_of(s, i, 0);
        if (line && w->down[i])
            connection_lost(line->caller, "gone", s->now);
        else if (line && ((w->second + i) % job_seconds[i] == 0 || !stage_newest_job(line)))
            stage_say(
                s, line,
                "{\"method\":\"job\",\"params\":{\"height\":7,\"job_id\":%u,\"difficulty\":%d,"
                "\"pre_pow\":\"%0475x%zu\"}}",
                w->second, POOL_DIFFICULTY, w->second / HOUR, i);
    }
    pools_review(&s->pools, s->now);
}

static double uniform(world *w) {
    return (double)(random_next(&w->seed) >> 11) / 0x1p53;
}

static void report(world *w, const lease_record *g, double work) {
    bool is_share = uniform(w) < target_difficulty(&g->target) / POOL_DIFFICULTY;
    if ((w->conduct == HIDES_LOCAL_SOLUTIONS && g->purpose == FOR_OWNER && !is_share) ||
        (w->conduct == WITHHOLDS_FEE_SHARES && g->purpose == FOR_FEE && is_share))
        return;
    w->proved[g->purpose] += work;
    meter_add(&w->work.proved, work, w->stage->now);
    fee_take_solution(&w->work.fee, w->work.able.fee_percent, g, work,
                      is_share ? &g->job->offer.target : &g->target);
}

static void search(world *w) {
    double rest = RATE;
    while (rest > 0 && w->held_count > 0) {
        const lease_record *g = w->held[0].lease;
        double graphs = MIN(rest, w->held[0].left);
        double each = g->job->algorithm->work_per_solution * target_difficulty(&g->target);
        bool works = w->conduct != SHUNS_FEE || g->purpose != FOR_FEE;
        double chance = uniform(w);
        while (works && chance > exp(-graphs / each)) {
            report(w, g, each);
            chance *= uniform(w);
        }
        w->searched[g->purpose] += works ? graphs : 0;
        rest -= graphs;
        w->held[0].left -= graphs;
        if (w->held[0].left == 0)
            drop(w, 0);
    }
    w->idle_seconds += rest == RATE;
}

static void obey(world *w, const work_update *given) {
    for (size_t i = 0; i < given->cancel_count; i++) {
        for (size_t k = w->held_count; k-- > 0;) {
            if (w->held[k].lease->id != given->cancels[i].lease)
                continue;
            w->aborts += given->cancels[i].abort_now;
            drop(w, k);
        }
    }
    if (!given->lease)
        return;
    assert_true(w->held_count < MAX_HELD);
    w->held[w->held_count].lease = lease_record_hold(w->work.records.newest);
    w->held[w->held_count++].left = (double)(given->lease->last - given->lease->first + 1);
}

static void run(world *w, unsigned seconds) {
    for (unsigned last = w->second + seconds; w->second < last; w->second++) {
        stage_run(w->stage, SECOND);
        play_pools(w);
        w->work.claimed_rate = w->claim;
        work_update given = stage_dispatch(w->stage, &w->work, w->held_count <= 1);
        search(w);
        obey(w, &given);
        w->turn_length = gpu_work_pays_fee(&w->work) ? w->turn_length + 1 : 0;
        w->turns += w->turn_length == 1;
        w->longest_turn = MAX(w->longest_turn, w->turn_length);
        w->suspected |= fee_evasion(&w->work.fee) != NULL;
    }
}

static double fee_of(const double work[FOR_FEE + 1]) {
    return 100 * work[FOR_FEE] / (work[FOR_FEE] + work[FOR_OWNER]);
}

static void assert_percent(double got, double wanted, double tolerance) {
    if (!(fabs(got - wanted) <= tolerance))
        fail_msg("the fee is %.2f %%, and not within %g of %g", got, tolerance, wanted);
}

static void row_28_one_rig_split_90_10_lands_within_half_a_point_across_outages(void **state) {
    world w;
    begin(&w, *state, TEN_PERCENT, 1);
    run(&w, 5);
    w.idle_seconds = 0;
    run(&w, 5 * HOUR);
    assert_percent(fee_of(w.proved), 10, 0.5);
    assert_true(w.idle_seconds == 0 && w.aborts == 0);
    assert_in_range(w.turns, 5 * 4, 5 * 15);

    w.down[FARM_GRIN] = true;
    run(&w, 3 * HOUR);
    assert_true(fee_of(w.proved) < 7 && w.idle_seconds == 0);
    w.down[FARM_GRIN] = false;
    run(&w, HOUR);
    print_message("after the farm's outage: %.2f %%\n", fee_of(w.proved));
    assert_percent(fee_of(w.proved), 10, 0.5);
    assert_in_range(w.longest_turn, 30, 300); /* though 18 minutes were owed */

    w.down[ANN_MAIN] = true;
    run(&w, HOUR);
    assert_int_equal(w.idle_seconds, 0);
    w.down[ANN_SPARE] = true;
    run(&w, 2 * HOUR);
    assert_in_range(w.idle_seconds, 2 * HOUR - 2, 2 * HOUR);
    assert_contains(w.work.obstacle, "none of its owner's pools");
    w.down[ANN_MAIN] = false;
    run(&w, HOUR);
    print_message("after the owner's: %.2f %%, in %u turns\n", fee_of(w.proved), w.turns);
    assert_percent(fee_of(w.proved), 10, 0.5);
    assert_true(w.searched[FOR_FARM] == 0 && !w.suspected);
    assert_string_equal(w.work.algorithm->name, "cuckatoo15");
    end(&w);
}

/* A restart forgets the balance, so at no moment may it be in the owner's favour. */
static void the_fee_is_never_ahead_so_a_restart_overcharges_nobody(void **state) {
    world w;
    begin(&w, *state, TEN_PERCENT, 2);
    for (unsigned second = 1; second <= 6 * HOUR; second++) {
        run(&w, 1);
        assert_true(9 * w.proved[FOR_FEE] <= w.proved[FOR_OWNER]);
        if (second % (2 * HOUR) == 0)
            w.work.fee = (fee_account){0};
    }
    assert_percent(fee_of(w.proved), 10, 1);
    end(&w);
}

static void a_false_rate_changes_no_fee(void **state) {
    const double claims[] = {0, RATE / 10, 1e12};
    for (size_t i = 0; i < COUNT_OF(claims); i++) {
        world w;
        begin(&w, *state, ANN("'fee_percent': '25%',"), 3);
        w.claim = claims[i];
        run(&w, 12 * HOUR);
        assert_percent(fee_of(w.proved), 25, 0.5);
        end(&w);
    }
}

static void a_rig_that_shuns_the_fees_leases_gets_no_other_and_is_noticed(void **state) {
    world w;
    begin(&w, *state, TEN_PERCENT, 4);
    w.conduct = SHUNS_FEE;
    run(&w, HOUR / 2);
    assert_contains(fee_evasion(&w.work.fee), "next to no work");
    double before = w.searched[FOR_OWNER];
    for (int i = 0; i < 10; i++) { /* nor does it help to come back as another GPU */
        gpu_work_end_session(&w.work);
        gpu_work_clear(&w.work);
        eligibility_add(&w.work.able, algorithm_index("cuckatoo15"));
        stage_match(w.stage, &w.work, "renamed", "ann");
        while (w.held_count > 0)
            drop(&w, 0);
        run(&w, 300);
    }
    assert_true(before < 900 * RATE && w.searched[FOR_OWNER] == before);
    w.conduct = HONEST;
    run(&w, HOUR);
    assert_null(fee_evasion(&w.work.fee));
    end(&w);
}

static void a_rig_that_hides_its_local_solutions_pays_by_its_shares_and_is_noticed(void **state) {
    world w;
    begin(&w, *state, TEN_PERCENT, 5);
    w.conduct = HIDES_LOCAL_SOLUTIONS;
    run(&w, 12 * HOUR);
    assert_contains(fee_evasion(&w.work.fee), "hide its local solutions");
    assert_percent(fee_of(w.searched), 10, 2); /* its shares are few, and so a rough measure */
    end(&w);
}

static void a_rig_that_withholds_only_the_fees_shares_is_noticed(void **state) {
    world w;
    begin(&w, *state, ANN("'fee_percent': 50,"), 6);
    w.conduct = WITHHOLDS_FEE_SHARES;
    run(&w, 6 * HOUR);
    assert_contains(fee_evasion(&w.work.fee), "solutions for the fee");
    end(&w);
}

static void a_rig_mines_for_the_farm_only_where_the_configuration_says_so(void **state) {
    world w;
    begin(&w, *state, ANN("'fee_percent': 10, 'when_pools_down': 'farm',"), 7);
    w.down[ANN_MAIN] = w.down[ANN_SPARE] = true;
    run(&w, 60);
    assert_string_equal(w.work.job->pool, "mwc");
    assert_true(w.searched[FOR_FARM] > 0 && w.searched[FOR_FEE] == 0);
    w.down[ANN_SPARE] = false;
    run(&w, 60);
    assert_string_equal(w.work.job->pool, "ann/spare");

    stage_match(w.stage, &w.work, "rig1", "cleo");
    run(&w, 2);
    assert_string_equal(w.work.job->pool, "mwc");
    stage_match(w.stage, &w.work, "rig1", "Ann");
    run(&w, 2);
    assert_null(w.work.job);
    assert_contains(w.work.obstacle, "no entry");
    stage_load(w.stage, *state, "{" FARM_POOLS "}");
    stage_match(w.stage, &w.work, "rig1", "Ann");
    assert_null(stage_dispatch(w.stage, &w.work, true).lease);
    assert_contains(w.work.obstacle, "no entry");
    end(&w);
}

static void a_debt_outlasts_a_misspelt_owner_but_not_a_fee_of_zero(void **state) {
    world w;
    begin(&w, *state, TEN_PERCENT, 9);
    fee_restore(&w.work.fee, algorithm_at(algorithm_index("cuckatoo15")), 1000, 1000);
    stage_match(w.stage, &w.work, "rig1", "Ann");
    stage_dispatch(w.stage, &w.work, true);
    assert_true(w.work.fee.debts[0].owed == 1000);
    stage_load(w.stage, *state, ANN(""));
    stage_match(w.stage, &w.work, "rig1", "ann");
    stage_dispatch(w.stage, &w.work, true);
    assert_true(w.work.fee.debts[0].owed == 0 && w.work.fee.changed);
    end(&w);
}

static void a_reload_that_changes_the_fee_keeps_every_connection(void **state) {
    world w;
    begin(&w, *state, ANN(""), 8);
    run(&w, HOUR);
    unsigned dials = w.stage->dials;
    assert_true(w.proved[FOR_FEE] == 0);
    stage_load(w.stage, *state, ANN("'fee_percent': 50,"));
    stage_match(w.stage, &w.work, "rig1", "ann");
    w.proved[FOR_OWNER] = 0; /* the new fee is not owed on that */
    run(&w, 4 * HOUR);
    assert_percent(fee_of(w.proved), 50, 0.5);
    assert_int_equal(w.stage->dials, dials);
    end(&w);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(row_28_one_rig_split_90_10_lands_within_half_a_point_across_outages),
        scratch_test(the_fee_is_never_ahead_so_a_restart_overcharges_nobody),
        scratch_test(a_false_rate_changes_no_fee),
        scratch_test(a_rig_that_shuns_the_fees_leases_gets_no_other_and_is_noticed),
        scratch_test(a_rig_that_hides_its_local_solutions_pays_by_its_shares_and_is_noticed),
        scratch_test(a_rig_that_withholds_only_the_fees_shares_is_noticed),
        scratch_test(a_rig_mines_for_the_farm_only_where_the_configuration_says_so),
        scratch_test(a_debt_outlasts_a_misspelt_owner_but_not_a_fee_of_zero),
        scratch_test(a_reload_that_changes_the_fee_keeps_every_connection),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
