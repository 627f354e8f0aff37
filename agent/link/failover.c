#include "agent/link/failover.h"

size_t failover_overlap(const uplink_state *list, size_t index) {
    const uplink_state *later = &list[index];
    for (size_t i = 0; i < index && later->partition > 0; i++) {
        if (list[i].partition > 0 && (list[i].partition == later->partition ||
                                      list[i].partition_count != later->partition_count))
            return i;
    }
    return NO_CONTROLLER;
}

size_t failover_choose(const uplink_state *list, size_t count, size_t current) {
    size_t fallback = NO_CONTROLLER;
    for (size_t i = 0; i < count; i++) {
        if (!list[i].in_session || failover_overlap(list, i) != NO_CONTROLLER)
            continue;
        if (list[i].has_work)
            return i;
        if (fallback == NO_CONTROLLER || i == current)
            fallback = i;
    }
    return fallback;
}
