/* A plan made real on a device: its kernels, its buffers and a stream to run them on. */
#pragma once

#include "kernels/backlog.h"
#include "kernels/cuckoo/plan.h"
#include "kernels/opencl/stream.h"

enum {
    ENGINE_BUFFERS = ARENA_BUFFERS + 6
}; /* the kernels' arguments after the keys and the step */

typedef struct {
    geometry g;
    plan_terms terms;
    unsigned graphs; /* at once, up to STREAM_MAX_QUEUES; more than one need serial terms */
} engine_request;

/* The memory of one graph, and the kernels that are bound to it. */
typedef struct {
    cl_kernel kernels[KERNEL_COUNT];
    cl_mem buffers[ENGINE_BUFFERS];
} workspace;

typedef struct {
    const algorithm *alg;
    const opencl_context *c;
    const char *cache_dir; /* only until solver_open() returns */
    bool profile;
    uint64_t bytes; /* that a plan may take */

    geometry g;
    plan chosen;
    /* The host waits to learn whether a graph has suspects, and queues their recovery in slices.
     * Otherwise it queues every graph's recovery whole, which saves that wait. */
    bool asks_before_recovery;
    /* A recovery is so short that an abort can wait for it, and for two queues' work as well. */
    bool suits_two_graphs;
    cl_program program;
    duration building; /* that programs have taken so far */
    /* Graphs take turns in these, each on its own queue. Then one graph fills the GPU where
     * another's launches are too small to, or are ending. */
    workspace spaces[STREAM_MAX_QUEUES];
    size_t space_count, space;
    stream *launches;
    graph_report *reports; /* pinned; one for each graph in flight */
} engine;

/* A graph on its way to the device. */
typedef struct {
    cuckoo_keys keys, next_keys;
    bool seeds_next; /* whether `next_keys` are known, so that the plan's seeders can run */
    size_t launch;   /* the first that is not yet queued */
} graph_cursor;

uint64_t engine_min_memory(const algorithm *alg, const device *dev);
bool engine_suits(const algorithm *alg, const device *dev, error *err);

/* As plan_choose(), for each of the graphs. */
bool engine_plan(plan *p, const engine_request *asked, uint64_t bytes, error *err);

/* Takes the cheapest plan within `budget`, or a smaller one if the driver refuses or pages the
 * memory. The engine has its `alg` and `c`, and is else zeroed. Close it after a failure too. */
bool engine_open(engine *e, const engine_request *asked, uint64_t budget,
                 const solver_options *options, opencl_fault *fault);

/* Takes another plan in the same memory. After a failure it can be changed again, or closed. */
bool engine_change(engine *e, const engine_request *asked, opencl_fault *fault);

/* The same, but in less memory if the driver now refuses or pages some. */
bool engine_change_or_shrink(engine *e, const engine_request *asked, opencl_fault *fault);

/* Measures the graphs a second. It fails if they lose edges or a known cycle. */
bool engine_time(engine *e, double *rate, opencl_fault *fault);

uint64_t engine_memory(const engine *e);

/* Returns the number of the workspace that this graph has. */
size_t engine_begin_graph(engine *e);

/* Whether the host must see the graph's report before it queues more. */
bool engine_awaits_report(const engine *e, const graph_cursor *at);

/* Queues a slice of a graph's launches, and moves the cursor on. After the last launch, and where
 * the host awaits it, the slice also fetches the graph's report. */
bool engine_queue_slice(engine *e, graph_cursor *at, graph_report *report, opencl_fault *fault);

void engine_close(engine *e);
