#include "controller/work/nonce_space.h"

#include "common/memory.h"

/* As fractions of a partition. Blocks start small, since a restart abandons two, and double. */
enum { FIRST_BLOCK_DIVISOR = 1024, LARGEST_TAKE_DIVISOR = 64 };

enum { LEAST_BITS_FOR_CHANCE = 56 };

static void drop_front(counter_range *range, uint64_t count) {
    range->first += count;
    range->count -= count;
}

counter_space counter_space_make(unsigned bits, const counter_owner *owner, bool use_lane) {
    const partition *part = &owner->partition;
    uint64_t sixteenth = UINT64_C(1) << (bits - 4);
    unsigned from = MOST_PARTITIONS * (part->number - 1) / part->count;
    unsigned to = MOST_PARTITIONS * part->number / part->count;
    /* The very last value of 64 bits is left out, so that every end fits in 64 bits. */
    uint64_t end = bits == 64 && to == MOST_PARTITIONS ? UINT64_MAX : to * sixteenth;
    counter_range whole = {from * sixteenth, end - from * sixteenth};

    counter_space space = {.beyond = whole,
                           .block = MAX(whole.count / FIRST_BLOCK_DIVISOR, 1),
                           .largest_take = MAX(whole.count / LARGEST_TAKE_DIVISOR, 1)};
    bool has_lanes = bits >= LEAST_BITS_FOR_LANES;
    drop_front(&space.beyond, has_lanes ? sixteenth / 2 : 0);
    space.middle = space.beyond.first + space.beyond.count / 2;
    if (has_lanes && use_lane) {
        uint64_t lane = sixteenth / 2 / LANE_COUNT;
        uint64_t number = (owner->start_number + owner->lane_offset) % LANE_COUNT;
        space.open = (counter_range){whole.first + number * lane, lane};
        drop_front(&space.open, owner->salt % (lane / 2));
        space.low_water = space.open.count / 2;
    }
    return space;
}

void counter_space_own(counter_space *space) {
    space->open = space->beyond;
    drop_front(&space->beyond, space->beyond.count);
}

void counter_space_keep_to_lower_half(counter_space *space) {
    space->beyond.count = space->middle - space->beyond.first;
}

void counter_space_distrust(counter_space *space, unsigned bits, uint64_t salt) {
    counter_space_keep_to_lower_half(space);
    uint64_t count = space->beyond.count;
    drop_front(&space->beyond,
               bits < LEAST_BITS_FOR_CHANCE ? count : count / 2 + salt % (count / 4));
}

uint64_t counter_space_most(const counter_space *space, uint64_t wanted) {
    return MIN(MIN(wanted, space->largest_take), space->period ? space->period : UINT64_MAX);
}

void counter_space_expect(counter_space *space, uint64_t wanted) {
    uint64_t most = counter_space_most(space, wanted);
    space->block = MAX(space->block, most);
    if (space->open.count < most)
        space->open.count = 0;
}

bool counter_space_take(counter_space *space, uint64_t wanted, counter_range *range) {
    if (space->open.count == 0) {
        space->open = space->spare;
        space->spare.count = 0;
        space->low_water = space->open.count / 2;
    }
    uint64_t count = MIN(counter_space_most(space, wanted), space->open.count);
    if (space->period > 0)
        count = MIN(count, space->period - space->open.first % space->period);
    if (count == 0)
        return false;
    *range = (counter_range){space->open.first, count};
    drop_front(&space->open, count);
    return true;
}

static counter_range next_block(const counter_space *space) {
    return (counter_range){space->beyond.first, MIN(space->block, space->beyond.count)};
}

counter_range counter_space_need(const counter_space *space) {
    bool due = space->spare.count == 0 && space->open.count <= space->low_water;
    return due ? next_block(space) : (counter_range){0};
}

void counter_space_supply(counter_space *space, uint64_t first) {
    drop_front(&space->beyond, MIN(first - space->beyond.first, space->beyond.count));
    space->spare = next_block(space);
    drop_front(&space->beyond, space->spare.count);
    if (space->block < space->beyond.count / 8)
        space->block *= 2;
}

void counter_space_supply_unrecorded(counter_space *space) {
    counter_space_supply(space, MAX(space->beyond.first, space->middle));
}

bool counter_space_is_spent(const counter_space *space) {
    return space->open.count == 0 && space->spare.count == 0 && space->beyond.count == 0;
}
