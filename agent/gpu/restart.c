#include "agent/gpu/restart.h"

#define FIRST_RETRY SECOND
#define MAX_RETRY (300 * SECOND)
#define GOOD_RUN_MS 60000

void restart_policy_fail(restart_policy *r, uint64_t mined_ms, instant now) {
    r->failures = mined_ms - r->mined_ms >= GOOD_RUN_MS ? 1 : r->failures + 1;
    r->mined_ms = mined_ms;
    if (r->failures == 1)
        r->retry = (back_off){0};
    back_off_fail(&r->retry, FIRST_RETRY, MAX_RETRY, now);
    r->set_aside = r->max_failures > 0 && r->failures >= r->max_failures;
}

void restart_policy_wait(restart_policy *r, instant now) {
    r->retry.retry_at = now + FIRST_RETRY;
}

bool restart_policy_is_due(const restart_policy *r, instant now) {
    return !r->set_aside && now >= r->retry.retry_at;
}

void restart_policy_reset(restart_policy *r) {
    *r = (restart_policy){.max_failures = r->max_failures};
}

bool memory_shortage_note(memory_shortage *s, uint64_t lacked_bytes, instant now) {
    bool repeated = s->bytes > 0;
    *s = (memory_shortage){lacked_bytes, repeated ? now + SHORTAGE_TIME : 0};
    return repeated;
}

void memory_shortage_note_success(memory_shortage *s, uint64_t bytes) {
    if (bytes >= s->bytes)
        *s = (memory_shortage){0};
}

uint64_t memory_shortage_bytes(const memory_shortage *s, instant now) {
    return now < s->until ? s->bytes : 0;
}

bool start_limiter_allow(start_limiter *l, instant now) {
    if (l->used && now - l->started_at < l->interval)
        return false;
    l->used = true;
    l->started_at = now;
    return true;
}
