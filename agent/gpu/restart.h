/* When a GPU's worker may start: after failures, while its memory is taken, and beside others. */
#pragma once

#include <stdbool.h>

#include "common/back_off.h"

/* When a GPU that has failed is tried again, and when it no longer is. Starts zeroed, but for
 * `most_failures`. */
typedef struct {
    uint64_t max_failures; /* in a row, which set the GPU aside; 0 for no limit */
    uint64_t failures;     /* in a row */
    uint64_t mined_ms;     /* the GPU's total at its last failure */
    back_off retry;
    bool set_aside;
} restart_policy;

/* `mined_ms` is the GPU's running total. A minute of mining ends a row of failures; idling does
 * not, since a faulty GPU can do that. */
void restart_policy_fail(restart_policy *r, uint64_t mined_ms, instant now);

/* For a start that failed through no fault of the GPU, and so does not count. */
void restart_policy_wait(restart_policy *r, instant now);

bool restart_policy_is_due(const restart_policy *r, instant now);

/* Forgets the failures, so that the GPU may start at once. */
void restart_policy_reset(restart_policy *r);

#define SHORTAGE_TIME (600 * SECOND)

/* A GPU whose memory another program holds keeps off the algorithms that need too much, and tries
 * them again now and then. Starts zeroed. */
typedef struct {
    uint64_t bytes; /* that were last not free */
    instant until;
} memory_shortage;

/* Returns whether a shortage begins. The first refusal does not count, since a worker that has just
 * ended may still hold the memory. */
bool memory_shortage_note(memory_shortage *s, uint64_t lacked_bytes, instant now);

/* For a worker that has got at least that much. */
void memory_shortage_note_success(memory_shortage *s, uint64_t bytes);

/* What is not free; 0 when there is no shortage. */
uint64_t memory_shortage_bytes(const memory_shortage *s, instant now);

/* Spaces out the starts that a rig makes by itself, so that its power supply sees no step. Starts
 * zeroed. */
typedef struct {
    duration interval; /* may change at any time */
    instant started_at;
    bool used;
} start_limiter;

/* Whether one GPU may start now. If so, the next must wait for the interval. */
bool start_limiter_allow(start_limiter *l, instant now);
