#include "agent/fit.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/memory.h"
#include "common/number.h"

uint64_t fit_usable_memory(const device *dev, uint64_t memory_cap) {
    return memory_cap ? MIN(memory_cap, dev->memory_bytes) : dev->memory_bytes;
}

bool fit_check(const algorithm *alg, const device *dev, uint64_t memory_cap, error *err) {
    uint64_t needed = solver_least_memory(alg, dev);
    uint64_t usable = fit_usable_memory(dev, memory_cap);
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
                usable < dev->memory_bytes ? "--memory-gib allows" : "the device has", usable_text);
}
