/* The Cuckoo family: it sends graphs through the engine one behind another, and looks for cycles in
 * each one's report while the device trims the next. */
#include <stdlib.h>
#include <string.h>

#include "common/log.h"
#include "common/memory.h"
#include "kernels/cuckoo/cycles.h"
#include "kernels/cuckoo/engine.h"
#include "kernels/cuckoo/known.h"
#include "kernels/family.h"

typedef struct {
    lease batch; /* of one counter value */
    cuckoo_keys keys;
    size_t next_launch;
    unsigned slices; /* queued and not yet ended */
    duration spent;
    bool aborted;
} graph;

typedef struct {
    engine e;
    const opencl_context *c;
    solver_progress *progress;
    graph graphs[GRAPHS_IN_FLIGHT]; /* a ring; only the newest can be partly queued */
    size_t oldest, count;
    instant aborting_since; /* or NEVER */
} search;

static size_t position(const search *s, size_t age) {
    return (s->oldest + age) % GRAPHS_IN_FLIGHT;
}

static bool is_queued(const search *s, const graph *own) {
    return own->aborted || own->next_launch == s->e.chosen.work.launch_count;
}

static void search_close(void *state) {
    search *s = state;
    engine_close(&s->e);
    free(s);
}

static void *search_open(const algorithm *alg, const opencl_context *c, uint64_t budget,
                         const solver_options *options, solver_progress *progress,
                         opencl_fault *fault) {
    search *s = must_alloc(1, sizeof *s);
    s->c = c;
    s->progress = progress;
    s->aborting_since = NEVER;
    if (!engine_open(&s->e, alg, c, budget, options, fault)) {
        search_close(s);
        return NULL;
    }
    progress->plan = s->e.chosen.description;
    progress->memory_bytes = schedule_memory(&s->e.chosen.work);
    return s;
}

static stream *search_stream(void *state) {
    return ((search *)state)->e.launches;
}

typedef struct {
    unsigned edge_bits;
    const lease *batch;
    const find_sink *sink;
} delivery;

static void deliver_cycle(void *context, const uint32_t proof[CUCKOO_CYCLE]) {
    const delivery *to = context;
    checked scored;
    cuckoo_score(to->edge_bits, proof, &scored);
    if (u256_compare(&scored.score, &to->batch->target) > 0)
        return;
    find result = {.lease = to->batch->id, .counter = to->batch->first};
    memcpy(result.proof, proof, CUCKOO_CYCLE * sizeof *proof);
    to->sink->found(to->sink->context, &result);
}

static void finish_oldest(search *s, const find_sink *sink) {
    const graph_report *report = &s->e.reports[s->oldest];
    delivery to = {s->e.g.edge_bits, &s->graphs[s->oldest].batch, sink};
    cycles_find(s->e.g.kind, report->edges, MIN(report->edge_count, MOST_SUSPECTS),
                &(cycle_sink){deliver_cycle, &to});
    if (report->overflows > 0)
        log_warning("%s: full buckets lost %u edges of a graph", s->c->dev.id, report->overflows);
    s->progress->overflows += report->overflows;
    s->progress->finished++;
    s->progress->finished_at = clock_now();
}

/* Lets go of the graphs that the device has left. */
static void retire(search *s, const find_sink *sink) {
    while (s->count > 0 && s->graphs[s->oldest].slices == 0 &&
           is_queued(s, &s->graphs[s->oldest])) {
        if (s->graphs[s->oldest].aborted)
            s->progress->dead_work += s->graphs[s->oldest].spent;
        else
            finish_oldest(s, sink);
        s->oldest = position(s, 1);
        s->count--;
    }
    bool aborting = false;
    for (size_t i = 0; i < s->count; i++)
        aborting |= s->graphs[position(s, i)].aborted;
    if (!aborting && s->aborting_since != NEVER) {
        duration took = clock_now() - s->aborting_since;
        s->progress->slowest_abort = MAX(s->progress->slowest_abort, took);
        s->aborting_since = NEVER;
    }
}

static bool collect(search *s, const find_sink *sink, opencl_fault *fault) {
    for (;;) {
        retire(s, sink);
        duration took;
        if (!stream_collect(s->e.launches, &took, fault))
            return false;
        if (took < 0)
            return true;
        s->graphs[s->oldest].slices--;
        s->graphs[s->oldest].spent += took;
    }
}

static bool begin_graph(search *s, backlog *waiting) {
    lease batch;
    if (s->count == GRAPHS_IN_FLIGHT || !backlog_take(waiting, 1, &batch))
        return false;
    header_set_counter(&batch.header, batch.first);
    s->graphs[position(s, s->count++)] =
        (graph){.batch = batch, .keys = cuckoo_derive_keys(batch.header.bytes, batch.header.size)};
    return true;
}

static bool feed(search *s, backlog *waiting, opencl_fault *fault) {
    while (stream_is_hungry(s->e.launches)) {
        bool begun = s->count > 0 && !is_queued(s, &s->graphs[position(s, s->count - 1)]);
        if (!begun && !begin_graph(s, waiting))
            break;
        size_t newest = position(s, s->count - 1);
        graph *own = &s->graphs[newest];
        if (!engine_queue_slice(&s->e, &own->keys, &own->next_launch, &s->e.reports[newest], fault))
            return false;
        own->slices++;
    }
    return true;
}

static bool search_advance(void *state, backlog *waiting, const find_sink *sink,
                           opencl_fault *fault) {
    search *s = state;
    bool working = collect(s, sink, fault) && feed(s, waiting, fault);
    s->progress->idle = s->count == 0;
    return working;
}

static void search_abort(void *state, uint64_t lease_id) {
    search *s = state;
    bool stopped = false;
    for (size_t i = 0; i < s->count; i++) {
        graph *own = &s->graphs[position(s, i)];
        if (own->batch.id == lease_id && !own->aborted)
            own->aborted = stopped = true;
    }
    if (stopped) {
        s->progress->aborts++;
        s->aborting_since = MIN(s->aborting_since, clock_now());
    }
}

const solver_family cuckoo_family = {
    .name = "cuckoo",
    .least_memory = engine_least_memory,
    .known_answer = cuckoo_known_answer,
    .open = search_open,
    .stream_of = search_stream,
    .advance = search_advance,
    .abort = search_abort,
    .close = search_close,
};
