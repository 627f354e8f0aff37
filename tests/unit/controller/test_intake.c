/* Solutions that queue behind one verifier thread, which a gate holds back until all have come. */
#include "tests/unit/support.h"

#include "common/memory.h"
#include "controller/shares/intake.h"
#include "tests/unit/controller/scratch.h"
#include "tests/unit/controller/stage.h"

enum { RIGS = 4, MARK = 0xfffff };

typedef struct {
    algorithm gated; /* first, so that the verifier's argument is the office */
    uv_sem_t descriptor_limit;
    uv_loop_t loop;
    stage *stage;
    farm_state farm;
    intake intake;
    rig *rigs[RIGS];
    uint64_t solutions;
    size_t verified, answered, place_of_marked;
} office;

static verify_result verify_at_gate(const algorithm *alg, const uint8_t *input, size_t size,
                                    const uint32_t *proof, void *scratch, checked *out) {
    (void)input, (void)size, (void)proof, (void)scratch, (void)out;
    uv_sem_t *descriptor_limit = &((office *)alg)->descriptor_limit;
    uv_sem_wait(descriptor_limit);
    uv_sem_post(descriptor_limit);
    return VERIFY_DEAD_END;
}

static void note_place(void *context, verifier_task *task) {
    office *o = context;
    o->verified++;
    if (task->proof[1] == MARK)
        o->place_of_marked = o->verified;
    intake_verified(&o->intake, task);
}

static rig *leased_rig(office *o) {
    rig *r = must_alloc(1, sizeof *r);
    gpu *g = r->gpus[r->gpu_count++] = must_alloc(1, sizeof *g);
    *g = (gpu){.id = "gpu", .work = must_alloc(1, sizeof(gpu_work))};
    *g->work = stage_gpu_work();
    assert_non_null(stage_dispatch(o->stage, g->work, true).lease);
    ledger_put_rig(o->farm.ledger, &r->record);
    return r;
}

static void open_office(office *o, char *state_dir) {
    *o = (office){.stage = stage_new("grin")};
    o->gated = *o->stage->pool_configs[0].algorithm;
    o->gated.verify = verify_at_gate;
    o->stage->pool_configs[0].algorithm = &o->gated;
    stage_job(o->stage, stage_line_of(o->stage, 0, 0), 7, 0, 1, 64);
    uv_sem_init(&o->descriptor_limit, 0);
    uv_loop_init(&o->loop);
    error err;
    o->farm =
        (farm_state){.config = &o->stage->config, .ledger = ledger_open(&o->loop, state_dir, &err)};
    o->intake = (intake){.verifier = verifier_open(&o->loop, 1, note_place, o, &err),
                         .farm = &o->farm,
                         .pools = &o->stage->pools,
                         .history = o->stage->dispatcher.history,
                         .faults = &o->stage->faults};
    assert_true(o->intake.verifier && o->farm.ledger);
    for (size_t i = 0; i < RIGS; i++)
        o->rigs[i] = leased_rig(o);
}

/* Opens the gate, and lets every solution come to its end. */
static void close_office(office *o) {
    uv_sem_post(&o->descriptor_limit);
    verifier_close(o->intake.verifier);
    assert_true(ledger_close(o->farm.ledger));
    uv_run(&o->loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&o->loop), 0);
    assert_int_equal(o->intake.in_hand, 0);
    assert_int_equal(o->intake.shares[OUTCOME_INVALID], o->verified);
    assert_int_equal(o->answered, o->verified);
    for (size_t i = 0; i < RIGS; i++) {
        gpu_work_clear(o->rigs[i]->gpus[0]->work);
        rig_free(o->rigs[i]);
    }
    stage_free(o->stage);
}

static void count_answer(void *context, rig *sender, solution_id id, const judgement *made) {
    (void)sender, (void)id;
    assert_int_equal(made->outcome, OUTCOME_INVALID);
    ((office *)context)->answered++;
}

static void send_solution(office *o, rig *sender, const uint32_t *proof, uint64_t score) {
    const lease_record *lease = sender->gpus[0]->work->records.newest;
    const solution_id id = {.number = ++o->solutions};
    solution_claim claim = {.id = id,
                            .first_id = id,
                            .start_number = ledger_start_number(o->farm.ledger),
                            .lease = lease->id,
                            .device = "gpu",
                            .nonce = lease->first,
                            .score = score,
                            .proof = proof,
                            .proof_size = MAX_PROOF_SIZE};
    intake_submit(&o->intake, sender, &claim, count_answer, o, o->stage->now);
}

static void send_solutions(office *o, rig *sender, size_t count, bool for_pool, uint32_t mark) {
    const lease_record *lease = sender->gpus[0]->work->records.newest;
    uint32_t proof[MAX_PROOF_SIZE] = {[1] = mark};
    for (;; proof[0]++) {
        u256 score = o->gated.claimed_score(&o->gated, proof);
        if ((u256_compare(&score, &lease->job->offer.target) <= 0) == for_pool)
            break;
    }
    for (size_t i = 0; i < count; i++)
        send_solution(o, sender, proof, 0);
}

/* Whether the flood, and the other rig's solution, claim to be for the pool or not. */
static void a_flood_from_one_rig_does_not_delay_another(void **state) {
    for (unsigned kinds = 0; kinds < 4; kinds++) {
        office o;
        open_office(&o, *state);
        o.solutions = UINT64_C(1000) * kinds;
        send_solutions(&o, o.rigs[0], 100, kinds & 1, 0);
        send_solutions(&o, o.rigs[1], 1, kinds & 2, MARK);
        close_office(&o);
        assert_int_equal(o.verified, 101);
        assert_in_range(o.place_of_marked, kinds == 2 ? 1 : 2, 3);
    }
}

static void a_share_for_the_pool_passes_its_rigs_local_solutions(void **state) {
    office o;
    open_office(&o, *state);
    send_solutions(&o, o.rigs[0], 100, false, 0);
    send_solutions(&o, o.rigs[0], 1, true, MARK);
    close_office(&o);
    assert_in_range(o.place_of_marked, 1, 2);
}

static void a_share_for_the_pool_passes_every_rigs_local_solutions(void **state) {
    office o;
    open_office(&o, *state);
    for (size_t i = 0; i < RIGS; i++)
        send_solutions(&o, o.rigs[i], 10, false, 0);
    send_solutions(&o, o.rigs[RIGS - 1], 1, true, MARK);
    close_office(&o);
    assert_in_range(o.place_of_marked, 1, 2);
}

/* The pool's difficulty is 4, and the leases' is 1. */
static void a_hash_goes_first_by_the_score_that_its_rig_states(void **state) {
    office o;
    open_office(&o, *state);
    o.gated.claimed_score = NULL;
    const uint64_t scores[] = {0, 0, UINT64_MAX / 3, UINT64_MAX / 3, UINT64_MAX / 5};
    for (size_t i = 0; i < COUNT_OF(scores); i++) {
        uint32_t proof[MAX_PROOF_SIZE] = {[1] = i + 1 == COUNT_OF(scores) ? MARK : 0};
        send_solution(&o, o.rigs[0], proof, scores[i]);
    }
    close_office(&o);
    assert_in_range(o.place_of_marked, 1, 2);
}

static void a_solution_that_is_sent_again_while_it_waits_is_verified_once(void **state) {
    office o;
    open_office(&o, *state);
    for (int round = 0; round < 3; round++) {
        o.solutions = 0;
        send_solutions(&o, o.rigs[0], 5, false, 0);
    }
    close_office(&o);
    assert_int_equal(o.verified, 5);
}

static void solutions_beyond_the_bounds_are_counted_and_left_for_a_resend(void **state) {
    office o;
    open_office(&o, *state);
    const uint64_t *dropped = &o.stage->faults.kinds[FAULT_SOLUTION_BACKLOG].total;
    send_solutions(&o, o.rigs[0], MAX_SOLUTIONS_OF_A_RIG + 5, false, 0);
    assert_int_equal(*dropped, 5);

    o.intake.in_hand += MAX_SOLUTIONS_IN_HAND; /* as if other rigs had sent them */
    send_solutions(&o, o.rigs[1], 3, false, 0);
    o.intake.in_hand -= MAX_SOLUTIONS_IN_HAND;
    assert_int_equal(*dropped, 5 + 2);
    close_office(&o);
    assert_int_equal(o.verified, MAX_SOLUTIONS_OF_A_RIG + 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_flood_from_one_rig_does_not_delay_another),
        scratch_test(a_share_for_the_pool_passes_its_rigs_local_solutions),
        scratch_test(a_share_for_the_pool_passes_every_rigs_local_solutions),
        scratch_test(a_hash_goes_first_by_the_score_that_its_rig_states),
        scratch_test(a_solution_that_is_sent_again_while_it_waits_is_verified_once),
        scratch_test(solutions_beyond_the_bounds_are_counted_and_left_for_a_resend),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
