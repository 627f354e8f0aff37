/* Threads that recompute proofs of work. They serve lanes in turn, so a rig that floods its own
 * lane delays another rig's find by one proof a thread. Every call belongs to the loop's thread. */
#pragma once

#include <uv.h>

#include "pow/algorithm.h"

/* The threads' from verifier_add() until it comes back. */
typedef struct verifier_task verifier_task;
struct verifier_task {
    const algorithm *algorithm;
    header input; /* with the counter set */
    uint32_t proof[LONGEST_PROOF];
    bool urgent; /* it goes ahead of its lane's other tasks */
    verify_result result;
    checked checked; /* on VERIFY_OK */
    verifier_task *next;
};

typedef struct {
    verifier_task *first, *last;
} task_queue;

/* One rig's queue. It starts zeroed, and only the verifier looks inside. */
typedef struct verifier_lane verifier_lane;
struct verifier_lane {
    task_queue urgent, others;
    verifier_lane *next;
};

typedef struct verifier verifier;

/* Gets every task back, from the loop. */
typedef void verifier_done(void *context, verifier_task *task);

/* Run the loop once more after a failure. */
verifier *verifier_open(uv_loop_t *loop, size_t thread_count, verifier_done *done, void *context,
                        error *err);

void verifier_add(verifier *v, verifier_lane *lane, verifier_task *task);

/* Finishes the tasks and hands them back. The loop must run once more to free it. */
void verifier_close(verifier *v);
