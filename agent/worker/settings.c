#include "agent/worker/settings.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/file.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/number.h"
#include "pow/epoch.h"

uint64_t settings_usable_memory(const settings *set, const device *dev) {
    return set->memory_cap ? MIN(set->memory_cap, dev->memory_bytes) : dev->memory_bytes;
}

bool settings_check_fit_at(const settings *set, const algorithm *alg, uint32_t height,
                           const device *dev, error *err) {
    epoch e;
    if (alg->dataset && !epoch_of_height(alg, height, &e, err))
        return false;
    uint64_t needed = solver_min_memory_at(alg, dev, height);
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
    char when[NUMBER_TEXT_SIZE] = "";
    if (alg->dataset)
        snprintf(when, sizeof when, " at height %" PRIu32, height);
    return FAIL(err, "%s needs %s%s and %s %s", alg->name, needed_text, when,
                usable < dev->memory_bytes ? "--memory-gib allows" : "the GPU has", usable_text);
}

bool settings_check_fit(const settings *set, const algorithm *alg, const device *dev, error *err) {
    if (settings_check_fit_at(set, alg, alg->dataset ? alg->dataset->typical_height : 0, dev, err))
        return true;
    if (alg->dataset && settings_check_fit_at(set, alg, 0, dev, &(error){0}))
        error_set(err, "%s, which is enough only below height %" PRIu64, err->text,
                  solver_outgrown_at(alg, dev, set->memory_cap, 0));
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
