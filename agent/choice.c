#include "agent/choice.h"

size_t choice_rival(const standing *list, size_t index) {
    const standing *later = &list[index];
    for (size_t i = 0; i < index && later->partition > 0; i++) {
        if (list[i].partition > 0 && (list[i].partition == later->partition ||
                                      list[i].partition_count != later->partition_count))
            return i;
    }
    return NO_CONTROLLER;
}

size_t choice_make(const standing *list, size_t count, size_t current) {
    size_t fallback = NO_CONTROLLER;
    for (size_t i = 0; i < count; i++) {
        if (!list[i].in_session || choice_rival(list, i) != NO_CONTROLLER)
            continue;
        if (list[i].has_work)
            return i;
        if (fallback == NO_CONTROLLER || i == current)
            fallback = i;
    }
    return fallback;
}
