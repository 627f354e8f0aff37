#include "tests/unit/support.h"

#include "controller/shares/judge.h"
#include "tests/unit/controller/stage.h"

/* The stage's jobs have difficulty 4, and a new GPU's leases difficulty 1. */
static const checked good = {.digest = {1}, .score = {{0x3f}}};
static const checked also_good = {.digest = {2}, .score = {{0x01}}};
static const checked weak = {.digest = {3}, .score = {{0x41}}};

typedef struct {
    stage *stage;
    gpu_work gpu;
    lease_record *lease;
} court;

static court convene(unsigned job_id) {
    court c = {.stage = stage_new("grin"), .gpu = stage_gpu_work()};
    stage_job(c.stage, stage_line_of(c.stage, 0, 0), 7, job_id, 1, 64);
    stage_dispatch(c.stage, &c.gpu, true);
    c.lease = c.gpu.records.newest;
    return c;
}

static void adjourn(court *c) {
    gpu_work_clear(&c->gpu);
    stage_free(c->stage);
}

static void expect(court *c, uint64_t offset, const checked *proved, outcome result, int earned) {
    judgement made =
        judge_proof(c->lease, 1, c->lease->first + offset, VERIFY_OK, proved, c->stage->now);
    assert_string_equal(outcome_name(made.outcome), outcome_name(result));
    assert_int_equal(made.credit, earned);
}

static void a_graph_may_hold_several_cycles_but_each_counts_once(void **state) {
    (void)state;
    court c = convene(0);
    expect(&c, 0, &good, OUTCOME_PENDING, 42);
    expect(&c, 0, &also_good, OUTCOME_PENDING, 42);
    expect(&c, 0, &weak, OUTCOME_LOCAL, 42);
    expect(&c, 0, &good, OUTCOME_DUPLICATE, 0);
    expect(&c, 0, &weak, OUTCOME_DUPLICATE, 0);
    c.lease->target = c.lease->job->offer.target;
    expect(&c, 1, &weak, OUTCOME_INVALID, 0);
    expect(&c, 1, &good, OUTCOME_PENDING, 4 * 42);
    adjourn(&c);
}

static void a_pool_with_hashed_job_ids_gets_one_share_from_a_graph(void **state) {
    (void)state;
    court c = convene(0x9e3779b9);
    expect(&c, 0, &weak, OUTCOME_LOCAL, 42);
    expect(&c, 0, &good, OUTCOME_PENDING, 42);
    expect(&c, 0, &also_good, OUTCOME_LOCAL, 42);
    adjourn(&c);
}

static void a_late_solution_earns_credit_for_ten_seconds(void **state) {
    (void)state;
    court c = convene(0);
    stage_job(c.stage, stage_line_of(c.stage, 0, 0), 8, 0, 2, 64);
    stage_run(c.stage, LATEST_CREDIT);
    expect(&c, 0, &good, OUTCOME_STALE, 42);
    expect(&c, 1, &weak, OUTCOME_LOCAL, 42);
    stage_run(c.stage, 1);
    expect(&c, 2, &good, OUTCOME_STALE, 0);
    expect(&c, 3, &weak, OUTCOME_STALE, 0);
    adjourn(&c);
}

static void a_lease_remembers_a_bounded_number_of_solutions(void **state) {
    (void)state;
    court c = convene(0);
    for (uint64_t offset = 0; offset < MAX_SOLUTIONS_PER_LEASE; offset++)
        expect(&c, offset, &weak, OUTCOME_LOCAL, 42);
    judgement made = judge_proof(c.lease, 1, c.lease->first, VERIFY_OK, &good, c.stage->now);
    assert_true(made.outcome == OUTCOME_STALE && made.is_fault &&
                made.fault == FAULT_SOLUTION_BACKLOG);
    expect(&c, 0, &weak, OUTCOME_DUPLICATE, 0);
    adjourn(&c);
}

/* OUTCOME_PENDING when the claim goes on to the verifiers. */
static outcome hear(const court *c, uint64_t start_number, uint64_t id, uint64_t nonce) {
    solution_claim claim = {
        .start_number = start_number, .lease = id, .nonce = nonce, .proof_size = 42};
    lease_record *source = NULL;
    judgement made;
    return judge_claim(&claim, &c->gpu.records, 1, &source, &made) ? OUTCOME_PENDING : made.outcome;
}

static void a_gpu_is_blamed_for_leaving_its_lease_and_never_for_a_forgotten_one(void **state) {
    (void)state;
    court c = convene(0);
    lease_record given = *c.lease;
    assert_int_equal(hear(&c, 1, given.id, given.first), OUTCOME_PENDING);
    assert_int_equal(hear(&c, 1, given.id, given.last), OUTCOME_PENDING);
    assert_int_equal(hear(&c, 1, given.id, given.first - 1), OUTCOME_INVALID);
    assert_int_equal(hear(&c, 1, given.id, given.last + 1), OUTCOME_INVALID);
    assert_int_equal(hear(&c, 1, given.id + 1, given.first), OUTCOME_INVALID);
    assert_int_equal(hear(&c, 2, given.id, 0), OUTCOME_STALE);
    gpu_work_end_session(&c.gpu);
    assert_int_equal(hear(&c, 1, given.id, given.first), OUTCOME_PENDING);
    lease_records_prune(&c.gpu.records, c.stage->now + 600 * SECOND);
    assert_int_equal(hear(&c, 1, given.id, given.first), OUTCOME_STALE);
    adjourn(&c);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_graph_may_hold_several_cycles_but_each_counts_once),
        cmocka_unit_test(a_pool_with_hashed_job_ids_gets_one_share_from_a_graph),
        cmocka_unit_test(a_late_solution_earns_credit_for_ten_seconds),
        cmocka_unit_test(a_gpu_is_blamed_for_leaving_its_lease_and_never_for_a_forgotten_one),
        cmocka_unit_test(a_lease_remembers_a_bounded_number_of_solutions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
