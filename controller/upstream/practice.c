/* practice://, a pool inside the controller. Its jobs are random bytes, and earn nothing. */
#include <sodium.h>
#include <string.h>

#include "controller/upstream/dialect.h"
#include "controller/upstream/target.h"

enum { TEMPLATE_SIZE = 238 };

#define REFRESH_INTERVAL (15 * SECOND)

typedef struct {
    const algorithm *algorithm;
    u256 target;
    duration block_interval;
    uint64_t height;
    instant block_at, refresh_at;
} practice_state;

/* Stirs the roll into the template's middle, which no algorithm's counter touches. */
static void practice_roll(const job *j, uint64_t roll, header *hdr) {
    (void)j;
    for (size_t i = 0; i < sizeof roll; i++)
        hdr->bytes[TEMPLATE_SIZE / 2 + i] ^= (uint8_t)(roll >> 8 * i);
}

static void practice_tick(void *state, instant now, actions *out) {
    practice_state *practice = state;
    bool new_block = now >= practice->block_at;
    if (!new_block && now < practice->refresh_at)
        return;
    if (new_block) {
        practice->height++;
        practice->block_at = now + practice->block_interval;
    }
    practice->refresh_at = now + REFRESH_INTERVAL;

    job_offer offer = {.last_roll = UINT32_MAX,
                       .roll = practice_roll,
                       .target = practice->target,
                       .clean = new_block,
                       .detail = &practice->height};
    uint8_t template[TEMPLATE_SIZE];
    randombytes_buf(template, sizeof template);
    error err;
    if (practice->algorithm->lay_out(NULL, template, sizeof template, &offer.header, &err))
        actions_add_job(out, &offer, sizeof practice->height);
    else
        actions_add(out, ACTION_FAIL, "it cannot make a job: %s", err.text);
}

static void practice_open(void *state, const pool_config *pool, instant now, actions *out) {
    *(practice_state *)state = (practice_state){
        .algorithm = pool->algorithm,
        .target = target_of_difficulty(pool->practice_difficulty),
        .block_interval = pool->practice_block_interval,
        .block_at = now,
    };
    practice_tick(state, now, out);
}

/* The proof was recomputed on a verifier thread; what is left to judge is the block and target. */
static void practice_submit(void *state, const submission *share, uint32_t request, actions *out) {
    const practice_state *practice = state;
    const uint64_t *height = share->job->offer.detail;
    if (*height != practice->height)
        actions_add_verdict(out, request, OUTCOME_STALE, "its block is over");
    else if (u256_compare(&share->result->score, &practice->target) > 0)
        actions_add_verdict(out, request, OUTCOME_REJECTED, "its difficulty is too low");
    else
        actions_add_verdict(out, request, OUTCOME_ACCEPTED, "practice: it earns nothing");
}

const dialect practice_dialect = {
    .state_size = sizeof(practice_state),
    .open = practice_open,
    .tick = practice_tick,
    .submit = practice_submit,
};
