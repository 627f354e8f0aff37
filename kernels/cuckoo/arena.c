#include "kernels/cuckoo/arena.h"

#include <string.h>

#include "common/memory.h"

static const uint32_t UNIT_MASK = (1U << PLACE_BITS) - 1;

void arena_begin(arena *a, uint64_t bytes, uint64_t largest_buffer, uint32_t margin) {
    uint64_t units = bytes / PLACE_UNIT;
    uint64_t max = MAX(MIN(largest_buffer / PLACE_UNIT, UNIT_MASK), 1);
    uint32_t buffers = (uint32_t)MAX(MIN((units + max - 1) / max, ARENA_BUFFERS), 1);
    uint32_t each = (uint32_t)MIN(units / buffers, max);
    uint32_t unused = margin / PLACE_UNIT;
    *a = (arena){0};
    for (uint32_t i = 0; i < buffers && each > unused; i++)
        a->gaps[a->gap_count++] = (extent){i << PLACE_BITS | unused, each - unused};
}

uint64_t arena_free_bytes(const arena *a) {
    uint64_t units = 0;
    for (size_t i = 0; i < a->gap_count; i++)
        units += a->gaps[i].units;
    return units * PLACE_UNIT;
}

static void remove_gap(arena *a, size_t index) {
    a->gap_count--;
    memmove(a->gaps + index, a->gaps + index + 1, (a->gap_count - index) * sizeof *a->gaps);
}

static extent above_floor(const arena *a, extent whole) {
    uint32_t below = a->floor > whole.place ? MIN(a->floor - whole.place, whole.units) : 0;
    return (extent){whole.place + below, whole.units - below};
}

void arena_raise_floor(arena *a, uint32_t place) {
    a->floor = place;
    for (size_t i = a->gap_count; i-- > 0;) {
        a->gaps[i] = above_floor(a, a->gaps[i]);
        if (a->gaps[i].units == 0)
            remove_gap(a, i);
    }
}

bool arena_take(arena *a, uint64_t bytes, extent *taken) {
    uint64_t units = (bytes + PLACE_UNIT - 1) / PLACE_UNIT;
    for (size_t i = 0; i < a->gap_count; i++) {
        extent *gap = &a->gaps[i];
        if (gap->units < units)
            continue;
        *taken = (extent){gap->place, (uint32_t)units};
        gap->place += taken->units;
        gap->units -= taken->units;
        uint32_t *reach = &a->reach[taken->place >> PLACE_BITS];
        *reach = MAX(*reach, gap->place & UNIT_MASK);
        if (gap->units == 0)
            remove_gap(a, i);
        return true;
    }
    return false;
}

static bool touch(extent lower, extent upper) {
    return lower.place + lower.units == upper.place;
}

/* With the list of gaps full, the memory is lost to this plan, which may then not fit. */
void arena_give_back(arena *a, extent given) {
    given = above_floor(a, given);
    if (given.units == 0)
        return;
    size_t at = 0;
    while (at < a->gap_count && a->gaps[at].place < given.place)
        at++;
    if (at < a->gap_count && touch(given, a->gaps[at])) {
        given.units += a->gaps[at].units;
        remove_gap(a, at);
    }
    if (at > 0 && touch(a->gaps[at - 1], given)) {
        a->gaps[at - 1].units += given.units;
    } else if (a->gap_count < MAX_GAPS) {
        memmove(a->gaps + at + 1, a->gaps + at, (a->gap_count++ - at) * sizeof *a->gaps);
        a->gaps[at] = given;
    }
}
