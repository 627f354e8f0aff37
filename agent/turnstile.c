#include "agent/turnstile.h"

bool turnstile_pass(turnstile *t, instant now) {
    if (t->used && now - t->passed_at < t->interval)
        return false;
    t->used = true;
    t->passed_at = now;
    return true;
}
