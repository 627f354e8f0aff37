#include "controller/alerts/message.h"

#include <sodium.h>
#include <stdio.h>
#include <string.h>

#include "common/error.h"
#include "common/hex.h"
#include "common/memory.h"
#include "common/text.h"

enum { FORMAT = 1, MAX_NAMED = 5, MAX_QUOTE = 200, ID_BYTES = 8 };

_Static_assert(sizeof(error) <= 2000, "Discord refuses a longer \"content\"");

static const struct {
    const char *name, *noun, *started, *ended;
} kinds[ALERT_KIND_COUNT] = {
    [ALERT_LEDGER_FAILING] = {"ledger_failing", NULL, "The ledger is failing",
                              "The ledger has caught up"},
    [ALERT_LEDGER_SPACE_LOW] = {"ledger_space_low", NULL, "The ledger is short of room",
                                "The ledger has room again"},
    [ALERT_POSTGRES_FAILING] = {"postgres_failing", NULL, "Shipping to PostgreSQL is failing",
                                "Shipping to PostgreSQL works again"},
    [ALERT_POOL_DOWN] = {"pool_down", "pool", "down", "no longer down"},
    [ALERT_POOL_REJECTING] = {"pool_rejecting", "pool", "rejecting shares",
                              "no longer rejecting shares"},
    [ALERT_POOL_TOO_EASY] = {"pool_too_easy", "pool", "too easy", "no longer too easy"},
    [ALERT_RIG_OFFLINE] = {"rig_offline", "rig", "offline", "no longer offline"},
    [ALERT_RIG_WITHHOLDING] = {"rig_withholding", "rig", "withholding shares",
                               "no longer withholding shares"},
    [ALERT_GPU_FAILED] = {"gpu_failed", "GPU", "hung or failed", "no longer failing"},
    [ALERT_GPU_MISSING] = {"gpu_missing", "GPU", "missing", "no longer missing"},
    [ALERT_GPU_HOT] = {"gpu_hot", "GPU", "too hot", "no longer too hot"},
    [ALERT_GPU_WRONG] = {"gpu_wrong", "GPU", "computing wrongly", "no longer computing wrongly"},
    [ALERT_GPU_DODGING_FEE] = {"gpu_dodging_fee", "GPU", "dodging the fee",
                               "no longer dodging the fee"},
    [ALERT_GPU_BEHIND] = {"gpu_behind", "GPU", "below the baseline rate",
                          "back at the baseline rate"},
    [ALERT_GPU_SLOW] = {"gpu_slow", "GPU", "slow", "no longer slow"},
};

const char *alert_kind_name(alert_kind kind) {
    return kinds[kind].name;
}

json_t *alert_subject(const condition *what, unix_time since, unix_time until) {
    char from[TIME_TEXT_SIZE];
    char to[TIME_TEXT_SIZE];
    return json_pack("{ss* ss* ss* ss* ss ss*}", "rig", what->rig, "device", what->device, "pool",
                     what->pool, "detail", what->detail, "since", clock_format(since, from),
                     "until", until ? clock_format(until, to) : NULL);
}

/* Chat services act on markup. Within backquotes they show it, and what could end the quote, make
 * a link or call somebody is spelt out. */
static void quote(error *line, const char *before, const json_t *subject, const char *key) {
    const char *text = json_string_value(json_object_get(subject, key));
    if (!text)
        return;
    char spelt[2 * MAX_QUOTE];
    size_t size = 0;
    for (; *text && size + sizeof "\\x00" <= sizeof spelt; text++) {
        if (strchr("`<>&@", *text))
            size += (size_t)snprintf(spelt + size, sizeof spelt - size, "\\x%02x", *text);
        else
            spelt[size++] = *text;
    }
    spelt[size] = '\0';
    char cut[MAX_QUOTE];
    text_copy(cut, sizeof cut, spelt);
    if (strlen(line->text) + sizeof cut + MAX_QUOTE / 4 < sizeof line->text)
        error_set(line, "%s%s`%s`", line->text, before, cut);
}

static json_t *summarise(alert_kind kind, bool ended, const json_t *subjects, size_t count) {
    const char *state = ended ? kinds[kind].ended : kinds[kind].started;
    error line;
    if (kinds[kind].noun)
        error_set(&line, "%zu %s%s %s:", count, kinds[kind].noun, count == 1 ? "" : "s", state);
    else
        error_set(&line, "%s", state);
    for (size_t i = 0; i < count && i < MAX_NAMED; i++) {
        const json_t *subject = json_array_get(subjects, i);
        quote(&line, i > 0 ? ", " : " ", subject, "rig");
        quote(&line, " ", subject, "device");
        quote(&line, i > 0 ? ", " : " ", subject, "pool");
    }
    if (count > MAX_NAMED)
        error_set(&line, "%s and %zu more", line.text, count - MAX_NAMED);
    if (count == 1 && !ended)
        quote(&line, " - ", json_array_get(subjects, 0), "detail");
    return json_string(line.text);
}

json_t *alert_message(alert_kind kind, bool ended, json_t *subjects, size_t count, unix_time now) {
    uint8_t random_bytes[ID_BYTES];
    char id[2 * ID_BYTES + 1];
    char time[TIME_TEXT_SIZE];
    randombytes_buf(random_bytes, sizeof random_bytes);
    json_t *text = summarise(kind, ended, subjects, count);
    return json_pack("{si ss ss sO so ss ss sI so}", "format", FORMAT, "id",
                     hex_encode(random_bytes, sizeof random_bytes, id), "time",
                     clock_format(now, time), "text", text, "content", text, "condition",
                     kinds[kind].name, "state", ended ? "ended" : "started", "count",
                     (json_int_t)count, "subjects", subjects);
}
