#include "controller/reports/problems.h"

#include <string.h>

#include "common/memory.h"
#include "common/text.h"

enum { MAX_EXAMPLES = 5, REASON_SIZE = 200, NOTICE_DAYS = 30 };

_Static_assert(KIND_COUNT <= 32, "a bit for each");

typedef struct {
    size_t count;
    json_t *examples;
    const rig_snapshot *rig; /* of the last example, with its reason */
    char reason[REASON_SIZE];
} problem;

const char *problem_kind_name(size_t kind) {
    static const char *const own[] = {"withholding", "new_key", "settings", "outgrown"};
    return kind < HEALTH_COUNT ? health_name((health_state)kind) : own[kind - HEALTH_COUNT];
}

static bool lacks_settings(const gpu_snapshot *g) {
    return g->hardware && (g->hardware->unapplied || g->hardware->report.steps_back > 0);
}

/* NULL unless a pool's dataset is too large for it, or soon will be. */
static const char *outgrowth(const farm_snapshot *farm, const gpu_snapshot *g, error *text) {
    uint64_t height = snapshot_outgrown_at(farm, g);
    double days = height ? epoch_seconds_of(g->algorithm, height - g->height) / 86400 : NOTICE_DAYS;
    if (days >= NOTICE_DAYS)
        return *g->outgrown ? g->outgrown : NULL;
    error_set(text, "its pool's dataset outgrows it in about %.*f days%s%s", days < 2, days,
              *g->outgrown ? "; " : "", g->outgrown);
    return text->text;
}

uint32_t problem_kinds_of(const farm_snapshot *farm, const rig_snapshot *r) {
    uint32_t kinds = 1U << health_of_rig(r) | (uint32_t)r->withholds << KIND_WITHHOLDING |
                     (uint32_t)(r->pending_key_count > 0) << KIND_NEW_KEY |
                     (uint32_t)(r->pause != NULL) << HEALTH_PAUSED;
    error unused;
    for (const gpu_snapshot *g = r->gpus; g < r->gpus + r->gpu_count; g++)
        kinds |= 1U << health_of_gpu(r, g) | (uint32_t)lacks_settings(g) << KIND_SETTINGS |
                 (uint32_t)(outgrowth(farm, g, &unused) != NULL) << KIND_OUTGROWN;
    return kinds;
}

/* `g` is NULL for a problem of the whole rig. A rig's GPUs with one reason make one example. */
static void add(problem *p, const rig_snapshot *r, const gpu_snapshot *g, const char *reason) {
    char shown[REASON_SIZE];
    text_printable(shown, sizeof shown, reason);
    p->count++;
    size_t listed = json_array_size(p->examples);
    if (p->rig == r && strcmp(p->reason, shown) == 0) {
        json_t *count = json_object_get(json_array_get(p->examples, listed - 1), "count");
        json_integer_set(count, json_integer_value(count) + 1);
        return;
    }
    if (listed == MAX_EXAMPLES)
        return;
    p->rig = r;
    memcpy(p->reason, shown, sizeof shown);
    char name[4 * RIG_NAME_SIZE];
    char since[TIME_TEXT_SIZE];
    p->examples = p->examples ? p->examples : json_array();
    json_array_append_new(
        p->examples,
        json_pack("{si ss ss* ss ss* so*}", "count", 1, "rig",
                  text_printable(name, sizeof name, r->name), "device", g ? g->id : NULL, "reason",
                  shown, "since", r->offline_since ? clock_format(r->offline_since, since) : NULL,
                  "percent", g && g->built_percent >= 0 ? json_integer(g->built_percent) : NULL));
}

static void add_rig(problem *all, const farm_snapshot *farm, const rig_snapshot *r) {
    if (r->pending_key_count > 0)
        add(&all[KIND_NEW_KEY], r, NULL, "a new disk, or another rig of that name");
    if (r->withholds)
        add(&all[KIND_WITHHOLDING], r, NULL, "too few of its solutions meet the pool's target");
    if (health_of_rig(r) == HEALTH_OFFLINE)
        add(&all[HEALTH_OFFLINE], r, NULL, r->pause ? r->pause : "");
    for (const gpu_snapshot *g = r->gpus; r->connected && g < r->gpus + r->gpu_count; g++) {
        health_state state = health_of_gpu(r, g);
        if (health_is_trouble(state) || state == HEALTH_PAUSED || state == HEALTH_BUILDING ||
            (state == HEALTH_IDLE && *g->reason))
            add(&all[state], r, g, health_reason(r, g));
        if (lacks_settings(g))
            add(&all[KIND_SETTINGS], r, g, g->hardware->reason);
        error text;
        const char *cause = outgrowth(farm, g, &text);
        if (cause)
            add(&all[KIND_OUTGROWN], r, g, cause);
    }
}

json_t *problems_describe(const farm_snapshot *farm) {
    problem all[KIND_COUNT] = {0};
    for (size_t i = 0; i < farm->rig_count; i++)
        add_rig(all, farm, &farm->rigs[i]);
    json_t *list = json_array();
    for (size_t kind = 0; kind < KIND_COUNT; kind++) {
        if (all[kind].count > 0)
            json_array_append_new(list, json_pack("{ss sI so}", "kind", problem_kind_name(kind),
                                                  "count", (json_int_t)all[kind].count, "examples",
                                                  all[kind].examples));
    }
    return list;
}
