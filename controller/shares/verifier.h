/* Threads that recompute proofs of work, in the order of round_robin.h. Every call belongs to the
 * loop's thread. */
#pragma once

#include <uv.h>

#include "controller/shares/round_robin.h"

typedef struct verifier verifier;

/* Gets every task back, from the loop. */
typedef void verifier_done(void *context, verifier_task *task);

/* Run the loop once more after a failure. */
verifier *verifier_open(uv_loop_t *loop, size_t thread_count, verifier_done *done, void *context,
                        error *err);

void verifier_add(verifier *v, verifier_lane *lane, verifier_task *task);

/* Finishes the tasks and hands them back. The loop must run once more to free it. */
void verifier_close(verifier *v);
