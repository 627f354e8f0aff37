/* One device's benchmark, which runs in a process of its own. */
#pragma once

#include <stdatomic.h>

#include "agent/hardware/sensors.h"
#include "kernels/solver.h"

enum { BENCHMARK_MAX_KERNELS = 128 };

/* Every device keeps searching until all have reached the next stage, so that each is measured
 * while the others draw power and CPU time. */
typedef enum {
    BENCHMARK_STARTING,
    BENCHMARK_WARM,
    BENCHMARK_MEASURED,
    BENCHMARK_OVER
} benchmark_stage;

/* What it waits for, which tells the parent how long that may take. */
typedef enum {
    BENCHMARK_BUILDS,
    BENCHMARK_TESTS,
    BENCHMARK_SEARCHES,
    BENCHMARK_RECHECKS
} benchmark_task;

typedef struct {
    const algorithm *alg;
    solver_options options;
    duration length;
    duration block_time; /* the height rises this often while the rate is measured; 0 for never */
    uint64_t aborts;
    _Atomic benchmark_stage slowest; /* the stage that all have reached; the parent keeps it */
} benchmark_plan;

typedef struct {
    char name[48];
    kernel_timing timing; /* its name is NULL, since pointers mean nothing to the parent */
} benchmark_kernel;

/* It lies in shared memory, as its plan does. The parent fills in the first two members, and reads
 * the results once the stage is BENCHMARK_OVER. */
typedef struct {
    const benchmark_plan *plan;
    device dev;
    _Atomic benchmark_stage stage;
    _Atomic benchmark_task task;
    _Atomic uint64_t slices; /* of work that the device has ended */
    power_meter power;       /* it runs while the rate is measured; the parent gives it a process */

    bool failed;
    error err;
    char plan_text[128];
    uint64_t finished;       /* in `elapsed` */
    uint64_t solutions;      /* the verified ones of that time */
    double solution_work;    /* what each of them stands for */
    duration elapsed;        /* while it searched */
    duration setup;          /* until the self-test had passed */
    duration building;       /* the part of that in which the GPU built its dataset */
    double rate_over_blocks; /* with a block_time, or where each block has its dataset; else 0 */
    double cpu_cores;
    uint64_t verified, invalid, overflows, memory_bytes;
    uint64_t host_driver_bytes, host_mining_bytes, host_peak_bytes;
    uint64_t aborts;
    duration slowest_abort;
    benchmark_kernel kernels[BENCHMARK_MAX_KERNELS];
    size_t kernel_count;
} benchmark;

/* Takes a benchmark. It loads the driver. */
void benchmark_run(void *argument);
