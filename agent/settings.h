/* The options that every subcommand takes. */
#pragma once

#include <limits.h>

#include "common/options.h"
#include "kernels/solver.h"

#define SHORTEST_LAUNCH MILLISECOND
#define LONGEST_LAUNCH SECOND

typedef struct {
    const char *devices;
    const char *log_level; /* NULL when not given */
    const char *plan;      /* NULL when not given */
    uint64_t memory_cap;   /* for each device; 0 for none */
    duration launch_time;  /* 0 when not given */
    duration discovery_limit;
    bool only_check; /* a command's own option may set it; the log file is then left alone */
    char state_dir[PATH_MAX];
    char cache_dir[PATH_MAX];
} settings;

/* Parses the command's own options and the shared ones, from the arguments and the environment, and
 * sets up the log. Returns as options_parse(). It makes no directory. */
bool settings_parse(settings *set, const command *cmd, int argc, char **argv, int *status);

/* Makes the cache directory. Where it cannot, it says so, and kernels are built at each start. */
solver_options settings_solver_options(const settings *set);

/* An option's seconds, cut to some thirty years so that adding an instant cannot overflow. */
duration settings_seconds(double seconds);
