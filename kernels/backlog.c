#include "kernels/backlog.h"

#include <string.h>

bool backlog_add(backlog *b, const lease *work) {
    if (b->count >= SOLVER_MAX_LEASES)
        return false;
    b->leases[b->count++] = *work;
    return true;
}

static void remove_at(backlog *b, size_t index) {
    b->count--;
    memmove(b->leases + index, b->leases + index + 1, (b->count - index) * sizeof *b->leases);
}

void backlog_remove(backlog *b, uint64_t lease_id) {
    for (size_t i = b->count; i-- > 0;) {
        if (b->leases[i].id == lease_id)
            remove_at(b, i);
    }
}

void backlog_put_back(backlog *b, const lease *part) {
    lease *next = b->leases;
    if (b->count > 0 && next->id == part->id && next->first == part->last + 1) {
        next->first = part->first;
        return;
    }
    memmove(next + 1, next, b->count++ * sizeof *next);
    *next = *part;
}

bool backlog_take(backlog *b, uint64_t max, lease *part) {
    if (b->count == 0)
        return false;
    *part = b->leases[0];
    if (part->last - part->first < max) {
        remove_at(b, 0);
    } else {
        part->last = part->first + max - 1;
        b->leases[0].first += max;
    }
    return true;
}
