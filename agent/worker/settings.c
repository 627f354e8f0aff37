#include "agent/worker/settings.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/file.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/number.h"

uint64_t settings_usable_memory(const settings *set, const device *dev) {
    return set->memory_cap ? MIN(set->memory_cap, dev->memory_bytes) : dev->memory_bytes;
}

bool settings_check_fit(const settings *set, const algorithm *alg, const device *dev, error *err) {
    uint64_t needed = solver_min_memory(alg, dev);
    uint64_t usable = settings_usable_memory(set, dev);
    if (needed <= usable)
        return solver_suits(alg, dev, err);
    char needed_text[NUMBER_TEXT_SIZE];
    char usable_text[NUMBER_TEXT_SIZE];
    if (strcmp(number_format_bytes(needed, needed_text),
               number_format_bytes(usable, usable_text)) == 0) {
        snprintf(needed_text, sizeof needed_text, "%" PRIu64 " bytes", needed);
        snprintf(usable_text, sizeof usable_text, "%" PRIu64, usable);
    }
    return FAIL(err, "%s needs %s and %s %s", alg->name, needed_text,
                usable < dev->memory_bytes ? "--memory-gib allows" : "the GPU has", usable_text);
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
