/* What can be wrong with a farm, and the JSON that tells a webhook of it. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "common/clock.h"

typedef enum {
    ALERT_LEDGER_FAILING,
    ALERT_LEDGER_SPACE_LOW,
    ALERT_POSTGRES_FAILING,
    ALERT_POOL_DOWN,
    ALERT_POOL_REJECTING,
    ALERT_POOL_TOO_EASY,
    ALERT_RIG_OFFLINE,
    ALERT_RIG_WITHHOLDING,
    ALERT_GPU_FAILED,
    ALERT_GPU_MISSING,
    ALERT_GPU_HOT,
    ALERT_GPU_WRONG,
    ALERT_GPU_DODGING_FEE,
    ALERT_GPU_BEHIND,
    ALERT_GPU_SLOW,
} alert_kind;

enum { ALERT_KIND_COUNT = ALERT_GPU_SLOW + 1, MAX_LISTED_SUBJECTS = 500 };

/* Texts are valid UTF-8, or NULL where they do not apply. */
typedef struct {
    alert_kind kind;
    const char *rig, *device, *pool;
    const char *detail;
} condition;

/* Its name in messages, which never changes. */
const char *alert_kind_name(alert_kind kind);

/* One entry of a message's "subjects". `until` is 0 while it lasts. */
json_t *alert_subject(const condition *what, unix_time since, unix_time until);

/* Takes over `subjects`, which are the first of `count`. */
json_t *alert_message(alert_kind kind, bool ended, json_t *subjects, size_t count, unix_time now);
