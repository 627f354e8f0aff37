#include "tests/fuzz/loop.h"

#include <signal.h>
#include <stdlib.h>

#include "common/memory.h"

enum { MAX_TICKS_TO_STOP = 30 };

typedef struct deferred {
    void (*call)(void *data);
    void *data;
    struct deferred *next;
} deferred;

static struct {
    void (*play)(char *line); /* NULL once the script has begun */
    script lines;
    uv_signal_t *stop;
    uv_signal_cb on_stop;
    bool stopped;
    deferred *first, *last;
} plan;

void loop_expect(char *input, size_t size, void (*play)(char *line)) {
    plan.play = play;
    plan.lines = script_of(input, size);
    plan.stopped = false;
}

void loop_defer(void (*call)(void *data), void *data) {
    deferred *added = must_alloc(1, sizeof *added);
    *added = (deferred){call, .data = data};
    *(plan.first ? &plan.last->next : &plan.first) = added;
    plan.last = added;
}

void loop_settle(void) {
    while (plan.first) {
        deferred due = *plan.first;
        free(plan.first);
        plan.first = due.next;
        due.call(due.data);
    }
}

static void do_work(void *data) {
    uv_work_t *work = data;
    work->work_cb(work);
    work->after_work_cb(work, 0);
}

STAND_IN(int, uv_queue_work)
(uv_loop_t *loop, uv_work_t *work, uv_work_cb run, uv_after_work_cb after) {
    work->loop = loop;
    work->work_cb = run;
    work->after_work_cb = after;
    loop_defer(do_work, work);
    return 0;
}

STAND_IN(int, uv_cancel)(uv_req_t *request) {
    (void)request;
    return UV_EBUSY;
}

/* The real signals stay libFuzzer's. */
STAND_IN(int, uv_signal_start)(uv_signal_t *handle, uv_signal_cb on_signal, int number) {
    if (number == SIGTERM) {
        plan.stop = handle;
        plan.on_stop = on_signal;
    }
    return 0;
}

STAND_IN(void, uv_stop)(uv_loop_t *loop) {
    (void)loop;
    plan.stopped = true;
}

static void hasten(uv_handle_t *handle, void *context) {
    (void)context;
    uv_timer_t *timer = (uv_timer_t *)handle;
    if (handle->type == UV_TIMER && uv_is_active(handle))
        uv_timer_start(timer, timer->timer_cb, 0, uv_timer_get_repeat(timer));
}

/* No timer fires by the real clock, however slow the machine is. */
STAND_IN(int, uv_timer_start)(uv_timer_t *timer, uv_timer_cb fire, uint64_t wait, uint64_t repeat) {
    enum { HOUR_MS = 3600000 };
    return __real_uv_timer_start(timer, fire, wait ? HOUR_MS : 0, repeat ? HOUR_MS : 0);
}

static void pass_time(uv_loop_t *loop, const char *tenths) {
    fuzz_wait(tenths);
    uv_walk(loop, hasten, NULL);
}

static bool turn(uv_loop_t *loop);

STAND_IN(int, uv_run)(uv_loop_t *loop, uv_run_mode mode) {
    void (*play)(char *line) = plan.play;
    plan.play = NULL;
    loop_settle();
    if (!play)
        return __real_uv_run(loop, mode);
    turn(loop);
    for (char *line = NULL; (line = script_next(&plan.lines, NULL)); turn(loop)) {
        if (*line == '+')
            pass_time(loop, line + 1);
        else
            play(line);
    }
    plan.on_stop(plan.stop, SIGTERM);
    for (int ticks = 0; turn(loop) && !plan.stopped; ticks++) {
        REQUIRE(ticks < MAX_TICKS_TO_STOP);
        pass_time(loop, "50");
    }
    return 0;
}

/* Returns whether the program still has something on the loop. */
static bool turn(uv_loop_t *loop) {
    bool alive = __real_uv_run(loop, UV_RUN_NOWAIT);
    if (!plan.first)
        return alive;
    loop_settle();
    return __real_uv_run(loop, UV_RUN_NOWAIT);
}
