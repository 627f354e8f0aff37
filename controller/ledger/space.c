#include "controller/ledger/space.h"

#include <inttypes.h>

#include "common/log.h"
#include "common/number.h"

#define LOG_INTERVAL (3600 * SECOND)

static bool explain(const room *measured, int64_t limit, error *why) {
    char sizes[2][NUMBER_TEXT_SIZE];
    if (room_is_low(measured))
        error_set(why, "its disk has %s free of %s; once that is full, the oldest shares go",
                  number_format_bytes((uint64_t)measured->disk_free, sizes[0]),
                  number_format_bytes((uint64_t)measured->disk_size, sizes[1]));
    else if (measured->used > limit / 10 * 9)
        error_set(why, "it uses %s, and at %s the oldest shares go; see \"max_ledger_gib\"",
                  number_format_bytes((uint64_t)measured->used, sizes[0]),
                  number_format_bytes((uint64_t)limit, sizes[1]));
    else
        return false;
    return true;
}

void space_note(space_watch *watch, const room *measured, int64_t limit, uint64_t given_up,
                instant now) {
    bool low = explain(measured, limit, &watch->low);
    watch->latest = (ledger_space){low ? watch->low.text : NULL, measured->used, limit,
                                   measured->disk_free, given_up};
    if (low && now >= watch->next_warning) {
        log_warning("the ledger is short of room: %s", watch->low.text);
        watch->next_warning = now + LOG_INTERVAL;
    }
    if (given_up > watch->told_given_up && now >= watch->next_account) {
        log_warning("for lack of room the ledger has given up %" PRIu64 " of its oldest single "
                    "shares since the start, local proofs first; the totals still count them",
                    given_up);
        watch->told_given_up = given_up;
        watch->next_account = now + LOG_INTERVAL;
    }
}
