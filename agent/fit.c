#include "agent/fit.h"

#include "common/memory.h"
#include "common/number.h"

uint64_t fit_usable_memory(const device *dev, uint64_t memory_cap) {
    return memory_cap ? MIN(memory_cap, dev->memory_bytes) : dev->memory_bytes;
}

bool fit_check(const algorithm *alg, const device *dev, uint64_t memory_cap, error *err) {
    uint64_t needed = solver_least_memory(alg, dev);
    uint64_t usable = fit_usable_memory(dev, memory_cap);
    if (needed <= usable)
        return true;
    char needed_text[NUMBER_TEXT_SIZE];
    char usable_text[NUMBER_TEXT_SIZE];
    return FAIL(err, "%s needs %s and %s %s", alg->name, number_format_bytes(needed, needed_text),
                usable < dev->memory_bytes ? "--memory-gib allows" : "the device has",
                number_format_bytes(usable, usable_text));
}
