#include "agent/settings.h"

#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/file.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/number.h"
#include "kernels/opencl/selection.h"

#define SYSTEM_STATE_DIR "/var/lib/rookery-agent"
#define LONGEST_SECONDS 1e9
#define LARGEST_CAP_GIB 1048576.0

typedef struct {
    const char *state_dir, *cache_dir, *log_file;
    double memory_gib, launch_ms, discovery_seconds;
} typed_settings;

static const char *absolute_variable(const char *name) {
    const char *value = getenv(name);
    return value && value[0] == '/' ? value : NULL;
}

/* Returns the path, for the caller to free. */
static char *usual_state_dir(void) {
    const char *from_systemd = absolute_variable("STATE_DIRECTORY");
    if (from_systemd)
        return must_format("%.*s", (int)strcspn(from_systemd, ":"), from_systemd);
    if (geteuid() == 0)
        return must_copy(SYSTEM_STATE_DIR);
    const char *state_home = absolute_variable("XDG_STATE_HOME");
    if (state_home)
        return must_format("%s/rookery-agent", state_home);
    const char *home = absolute_variable("HOME");
    const struct passwd *account = home ? NULL : getpwuid(geteuid());
    if (account)
        home = account->pw_dir;
    return home ? must_format("%s/.local/state/rookery-agent", home) : must_copy(SYSTEM_STATE_DIR);
}

static bool set_path(char path[PATH_MAX], const char *flag, const char *head, const char *tail,
                     error *err) {
    if (*head == '\0')
        return FAIL(err, "%s is empty; it must name a directory", flag);
    return snprintf(path, PATH_MAX, "%s%s", head, tail) < PATH_MAX ||
           FAIL(err, "%s is too long for a path", flag);
}

duration settings_seconds(double seconds) {
    return (duration)(MIN(seconds, LONGEST_SECONDS) * SECOND);
}

static bool apply(settings *set, const typed_settings *typed, error *err) {
    if (typed->memory_gib > LARGEST_CAP_GIB)
        return FAIL(err, "--memory-gib is %.0f; it counts GiB, not bytes", typed->memory_gib);
    if (typed->memory_gib > 0)
        set->memory_cap = MAX(1, (uint64_t)(typed->memory_gib * (double)GIB));
    double launch_time = typed->launch_ms * MILLISECOND;
    if (launch_time > LONGEST_LAUNCH || (launch_time > 0 && launch_time < SHORTEST_LAUNCH))
        return FAIL(err, "--launch-ms is %g; it must be from %g to %g", typed->launch_ms,
                    (double)SHORTEST_LAUNCH / MILLISECOND, (double)LONGEST_LAUNCH / MILLISECOND);
    set->launch_time = (duration)launch_time;
    set->discovery_limit = settings_seconds(typed->discovery_seconds);
    char *state_dir = typed->state_dir ? must_copy(typed->state_dir) : usual_state_dir();
    bool fine =
        set_path(set->state_dir, "--state-dir", state_dir, "", err) &&
        set_path(set->cache_dir, "--cache-dir", typed->cache_dir ? typed->cache_dir : state_dir,
                 typed->cache_dir ? "" : "/cache", err);
    free(state_dir);
    selection chosen;
    return fine && selection_parse(set->devices, &chosen, err) &&
           log_configure(set->log_level, set->only_check ? NULL : typed->log_file, err);
}

bool settings_parse(settings *set, const command *cmd, int argc, char **argv, int *status) {
    *set = (settings){.devices = "gpu"};
    typed_settings typed = {.discovery_seconds = 120};
    const option shared[] = {
        {"devices", "WHICH", "gpu (discrete ones; the default), cpu, all, or PCI addresses",
         .text = &set->devices},
        {"memory-gib", "N", "use at most this much memory of each device",
         .decimal = &typed.memory_gib},
        {"plan", "NAME", "use this memory plan, not the fastest that fits", .text = &set->plan},
        {"launch-ms", "N", "how long one launch of a hash kernel should take (20)",
         .decimal = &typed.launch_ms},
        {"state-dir", "DIR",
         "for the rig's key (" SYSTEM_STATE_DIR " for root, else in ~/.local/state)",
         .text = &typed.state_dir},
        {"cache-dir", "DIR", "for built kernels (cache in the state directory)",
         .text = &typed.cache_dir},
        {"discovery-seconds", "N", "how long the drivers may take to list their devices (120)",
         .decimal = &typed.discovery_seconds},
        {"log-level", "LEVEL", "error, warning, info (the default) or debug",
         .text = &set->log_level},
        {"log-file", "FILE", "log there, not to standard error", .text = &typed.log_file},
    };
    option options[MOST_OPTIONS];
    if (cmd->options)
        memcpy(options, cmd->options, cmd->option_count * sizeof options[0]);
    memcpy(options + cmd->option_count, shared, sizeof shared);
    command whole = *cmd;
    whole.options = options;
    whole.option_count += COUNT_OF(shared);
    whole.environment_prefix = "ROOKERY_";
    if (!options_parse(&whole, argc, argv, NULL, status))
        return false;
    error err;
    if (apply(set, &typed, &err))
        return true;
    *status = options_refuse(cmd, "%s", err.text);
    return false;
}

solver_options settings_solver_options(const settings *set) {
    solver_options options = {.memory_cap = set->memory_cap,
                              .cache_dir = set->cache_dir,
                              .plan = set->plan,
                              .launch_time = set->launch_time};
    error err;
    if (!file_make_directory(set->cache_dir, 0700, &err)) {
        log_warning("%s; kernels will be built at each start, unless you pass --cache-dir",
                    err.text);
        options.cache_dir = NULL;
    }
    return options;
}
