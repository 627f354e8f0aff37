/* The options that every subcommand takes, and what they allow a solver. Nothing here calls a
 * driver. */
#pragma once

#include <limits.h>

#include "kernels/solver.h"

#define MIN_LAUNCH MILLISECOND
#define MAX_LAUNCH SECOND

typedef struct {
    const char *devices;
    const char *log_level; /* NULL when not given */
    const char *plan;      /* NULL when not given */
    uint64_t memory_cap;   /* for each device; 0 for none */
    duration launch_time;  /* 0 when not given */
    uint64_t self_tests;   /* that a worker passes at its start; 0 counts as 1 */
    duration discovery_limit;
    bool only_check; /* a command's own option may set it; the log file is then left alone */
    char state_dir[PATH_MAX];
    char cache_dir[PATH_MAX];
} settings;

/* Makes the cache directory. Where it cannot, it says so, and kernels are built at each start. */
solver_options settings_solver_options(const settings *set);

uint64_t settings_usable_memory(const settings *set, const device *dev);

/* Whether the device can run the algorithm at that height, which matters only with a dataset. The
 * message does not name the device. */
bool settings_check_fit_at(const settings *set, const algorithm *alg, uint32_t height,
                           const device *dev, error *err);

/* The same at the chain's typical height. The message says if a younger chain fits. */
bool settings_check_fit(const settings *set, const algorithm *alg, const device *dev, error *err);
