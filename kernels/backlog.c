#include "kernels/backlog.h"

#include <string.h>

bool backlog_add(backlog *b, const lease *work) {
    if (b->count == SOLVER_MOST_LEASES)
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

bool backlog_take(backlog *b, uint64_t most, lease *batch) {
    if (b->count == 0)
        return false;
    *batch = b->leases[0];
    if (batch->last - batch->first < most) {
        remove_at(b, 0);
    } else {
        batch->last = batch->first + most - 1;
        b->leases[0].first += most;
    }
    return true;
}
