#include "controller/work/baseline.h"

#include <stdlib.h>

#include "common/log.h"

#define INTERVAL (900 * SECOND)

static void read_ledger(uv_work_t *work) {
    yardstick *y = work->data;
    y->fine = usual_query(y->state_dir, clock_unix_time(), &y->entries, &y->count, &y->failure);
}

static void hand_out(const yardstick *y) {
    for (size_t i = 0; i < y->roster->count; i++) {
        const rig *r = y->roster->rigs[i];
        for (size_t k = 0; k < r->gpu_count; k++)
            r->gpus[k]->work->usual = (usual_rates){0};
    }
    for (size_t i = 0; i < y->count; i++) {
        const usual_entry *found = &y->entries[i];
        const rig *r = roster_find_id(y->roster, found->rig);
        gpu *g = r ? rig_find_gpu(r, found->device) : NULL;
        if (g && (!g->work->usual.algorithm || found->algorithm == g->work->algorithm))
            g->work->usual = (usual_rates){found->algorithm, found->last_week, found->model};
    }
}

static void on_read(uv_work_t *work, int status) {
    yardstick *y = work->data;
    if (y->roster && status == 0 && y->fine)
        hand_out(y);
    else if (y->roster)
        log_warning("cannot compare the GPUs with their usual rates: %s", y->failure.text);
    free(y->entries);
    y->entries = NULL;
    y->due = clock_now() + INTERVAL;
}

void yardstick_tick(yardstick *y, instant now) {
    if (now < y->due)
        return;
    y->due = NEVER;
    y->work.data = y;
    uv_queue_work(y->loop, &y->work, read_ledger, on_read);
}

void yardstick_close(yardstick *y) {
    y->roster = NULL;
}

usual_rates yardstick_of(const gpu *g) {
    return g->work->usual.algorithm == g->work->algorithm ? g->work->usual : (usual_rates){0};
}

bool yardstick_is_behind(const gpu *g, double usual_rate) {
    double claimed = g->work->claimed_rate;
    return g->state == GPU_MINING && claimed > 0 && claimed < USUAL_ENOUGH * usual_rate;
}
