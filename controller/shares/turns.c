#include "controller/shares/turns.h"

void task_queue_push(task_queue *queue, verifier_task *task) {
    task->next = NULL;
    if (queue->first)
        queue->last->next = task;
    else
        queue->first = task;
    queue->last = task;
}

/* A queue is in a round for as long as it has tasks. */
static void line_up(turns *t, task_queue *queue) {
    const verifier_task *task = queue->first;
    turn_round *round = task->promise && !task->lane->broke_promise ? &t->express : &t->ordinary;
    queue->next = NULL;
    if (round->first)
        round->last->next = queue;
    else
        round->first = queue;
    round->last = queue;
}

void turns_add(turns *t, verifier_lane *lane, verifier_task *task) {
    task_queue *queue = task->promise ? &lane->promising : &lane->others;
    task->lane = lane;
    task_queue_push(queue, task);
    if (queue->first == task)
        line_up(t, queue);
}

verifier_task *turns_take(turns *t) {
    turn_round *round = t->express.first ? &t->express : &t->ordinary;
    task_queue *queue = round->first;
    if (!queue)
        return NULL;
    round->first = queue->next;
    verifier_task *task = queue->first;
    queue->first = task->next;
    if (queue->first)
        line_up(t, queue);
    return task;
}

void turns_note_result(const verifier_task *task) {
    if (task->promise)
        task->lane->broke_promise =
            task->result != VERIFY_OK || u256_compare(&task->checked.score, task->promise) > 0;
}
