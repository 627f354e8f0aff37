#include "common/back_off.h"

#include "common/memory.h"

duration back_off_fail(back_off *b, duration first, duration max, instant now) {
    b->delay = MIN(MAX(2 * b->delay, first), max);
    b->retry_at = now + b->delay;
    return b->delay;
}
