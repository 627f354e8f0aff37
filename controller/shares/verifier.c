#include "controller/shares/verifier.h"

#include <stdlib.h>

#include "common/memory.h"

struct verifier {
    verifier_done *done;
    void *context;
    uv_async_t wake;
    uv_thread_t *threads;
    size_t thread_count;

    uv_mutex_t lock; /* over what follows, and over every lane */
    uv_cond_t has_work;
    round_robin waiting;
    task_queue finished;
    bool closing;
};

/* With the lock held. NULL when it is time to end. */
static verifier_task *await_task(verifier *v) {
    verifier_task *task;
    while (!(task = round_robin_take(&v->waiting)) && !v->closing)
        uv_cond_wait(&v->has_work, &v->lock);
    return task;
}

static void run_thread(void *context) {
    verifier *v = context;
    void *scratch = algorithm_new_scratch();

    uv_mutex_lock(&v->lock);
    for (verifier_task *task = await_task(v); task; task = await_task(v)) {
        uv_mutex_unlock(&v->lock);
        instant began = clock_now();
        task->result = task->algorithm->verify(task->algorithm, task->input.bytes, task->input.size,
                                               task->proof, scratch, &task->checked);
        task->took = clock_now() - began;
        uv_mutex_lock(&v->lock);
        round_robin_note_result(task);
        task_queue_push(&v->finished, task);
        uv_async_send(&v->wake);
    }
    uv_mutex_unlock(&v->lock);
    free(scratch);
}

static void hand_back(uv_async_t *wake) {
    verifier *v = wake->data;
    uv_mutex_lock(&v->lock);
    verifier_task *task = v->finished.first;
    v->finished.first = NULL;
    uv_mutex_unlock(&v->lock);
    while (task) {
        verifier_task *next = task->next;
        v->done(v->context, task);
        task = next;
    }
}

verifier *verifier_open(uv_loop_t *loop, size_t thread_count, verifier_done *done, void *context,
                        error *err) {
    verifier *v = must_alloc(1, sizeof *v);
    v->done = done;
    v->context = context;
    v->threads = must_alloc(thread_count, sizeof *v->threads);
    v->wake.data = v;
    uv_async_init(loop, &v->wake, hand_back);
    uv_mutex_init(&v->lock);
    uv_cond_init(&v->has_work);
    for (; v->thread_count < thread_count; v->thread_count++) {
        int status = uv_thread_create(&v->threads[v->thread_count], run_thread, v);
        if (status != 0) {
            error_set(err, "cannot start a verifier thread: %s", uv_strerror(status));
            verifier_close(v);
            return NULL;
        }
    }
    return v;
}

void verifier_add(verifier *v, verifier_lane *lane, verifier_task *task) {
    uv_mutex_lock(&v->lock);
    round_robin_add(&v->waiting, lane, task);
    uv_cond_signal(&v->has_work);
    uv_mutex_unlock(&v->lock);
}

static void on_closed(uv_handle_t *wake) {
    free(wake->data);
}

void verifier_close(verifier *v) {
    uv_mutex_lock(&v->lock);
    v->closing = true;
    uv_cond_broadcast(&v->has_work);
    uv_mutex_unlock(&v->lock);
    for (size_t i = 0; i < v->thread_count; i++)
        uv_thread_join(&v->threads[i]);
    hand_back(&v->wake);
    free(v->threads);
    uv_cond_destroy(&v->has_work);
    uv_mutex_destroy(&v->lock);
    uv_close((uv_handle_t *)&v->wake, on_closed);
}
