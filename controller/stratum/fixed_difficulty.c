#include "controller/stratum/fixed_difficulty.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "common/memory.h"
#include "controller/model/target.h"

/* xmrig-proxy ignores more. A payment id has 16 digits at least. */
enum { MAX_DIFFICULTY = INT32_MAX - 1, MAX_DIGITS = 10 };

/* Without a difficulty of its own. */
static size_t stem_size(const char *user) {
    const char *plus = strrchr(user, '+');
    size_t digits = plus ? strspn(plus + 1, "0123456789") : 0;
    bool has_own = digits > 0 && digits <= MAX_DIGITS && plus[1 + digits] == '\0';
    return has_own ? (size_t)(plus - user) : strlen(user);
}

char *fixed_difficulty_user(fixed_difficulty *fixed, const char *user) {
    if (fixed->unconfirmed > 0 && fixed->trial > 0)
        *fixed = (fixed_difficulty){.granted = fixed->granted, .has_failed = true};
    else if (fixed->unconfirmed > 0)
        *fixed = (fixed_difficulty){0};
    uint32_t difficulty = fixed->unconfirmed = MAX(fixed->trial, fixed->granted);
    return difficulty > 0 ? must_format("%.*s+%" PRIu32, (int)stem_size(user), user, difficulty)
                          : must_copy(user);
}

void fixed_difficulty_ask(fixed_difficulty *fixed, double difficulty, actions *out) {
    uint32_t wanted = (uint32_t)MIN(difficulty, MAX_DIFFICULTY);
    if (fixed->has_failed || wanted / 2 <= fixed->granted)
        return;
    fixed->trial = wanted;
    actions_add(out, ACTION_REDIAL, "logging in again, to ask for a difficulty of %" PRIu32,
                wanted);
}

/* As closely as a target of four bytes can say. */
static bool is_difficulty(const u256 *target, uint32_t difficulty) {
    double wanted = 0x1p32 / difficulty;
    return fabs(0x1p32 / target_difficulty(target) - wanted) <= 1 + wanted / 100;
}

bool fixed_difficulty_check(fixed_difficulty *fixed, const u256 *target, actions *out) {
    if (fixed->unconfirmed == 0)
        return true;
    if (!is_difficulty(target, fixed->unconfirmed)) {
        actions_add(out, ACTION_REDIAL, "it did not give that difficulty; logging in as before");
        return false;
    }
    *fixed = (fixed_difficulty){.granted = fixed->unconfirmed, .has_failed = fixed->has_failed};
    return true;
}
