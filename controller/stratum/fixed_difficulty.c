#include "controller/stratum/fixed_difficulty.h"

#include <inttypes.h>
#include <string.h>

#include "common/memory.h"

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
    if (fixed->is_trying) {
        fixed->has_failed = true;
        fixed->trial = 0;
    }
    fixed->is_trying = fixed->trial > 0;
    uint32_t difficulty = MAX(fixed->trial, fixed->granted);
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

bool fixed_difficulty_check(fixed_difficulty *fixed, const u256 *target, actions *out) {
    if (fixed->is_trying && u256_compare(target, &fixed->last_target) >= 0) {
        actions_add(out, ACTION_REDIAL, "it gave no higher difficulty; logging in as before");
        return false;
    }
    if (fixed->is_trying)
        *fixed = (fixed_difficulty){.granted = fixed->trial};
    fixed->last_target = *target;
    return true;
}
