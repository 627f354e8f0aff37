#include "controller/tuning/tuner.h"

#include <stdlib.h>
#include <string.h>

#include "common/log.h"
#include "common/memory.h"
#include "common/text.h"
#include "controller/farm/rules.h"
#include "controller/model/hardware.h"
#include "controller/work/dispatch.h"

#define START_INTERVAL (5 * SECOND)

/* Then a GPU that is away, paused or capped gives its place to another. A reboot takes less. */
#define MAX_STANDSTILL (900 * SECOND)

char *tuner_subject(const rig *r, const gpu *g, const algorithm *alg) {
    char key[KEY_HEX_SIZE];
    return must_format("%s %s%s%s", rig_key_hex(r->record.key, key), g->id, alg ? " " : "",
                       alg ? alg->name : "");
}

gpu *tuner_gpu_of(const tuner *t, const order *o, rig **r) {
    char hex[KEY_HEX_SIZE];
    char id[GPU_ID_SIZE];
    rig_key key;
    const char *device = strchr(o->subject, ' ');
    text_copy(hex, sizeof hex, o->subject);
    *r = device && rig_key_parse(hex, key) ? roster_find(t->roster, key) : NULL;
    if (!*r)
        return NULL;
    text_copy(id, MIN(sizeof id, strcspn(device + 1, " ") + 1), device + 1);
    return rig_find_gpu(*r, id);
}

static const order *find_order(const tuner *t, const rig *r, const gpu *g, const algorithm *alg) {
    char *subject = tuner_subject(r, g, alg);
    const order *found = orders_find(t->orders, alg ? ORDER_TUNED : ORDER_TUNE, subject);
    free(subject);
    return found;
}

const tuning_run *tuner_run_of(const tuner *t, const gpu *g) {
    for (const tuning_run *run = t->runs; run < t->runs + MAX_TUNED_AT_ONCE; run++) {
        if (run->rig && run->gpu == g)
            return run;
    }
    return NULL;
}

const char *tuner_obstacle(const gpu *g) {
    const hw_report *report = hardware_report(g);
    if (!report || !search_is_possible(&report->ranges))
        return "nothing of it can be set; its rig needs rookery-hardware";
    if (g->state == GPU_MINING && !(g->sensors.known >> SENSOR_WATTS & 1))
        return "its power cannot be read";
    return NULL;
}

bool tuner_find_prices(const tuner *t, const rig *r, const gpu *g, const char *goal,
                       tune_prices *out) {
    return strcmp(goal, "profit") != 0 || t->prices(t->context, r, g, out);
}

/* Those of another model at that address would be anybody's guess. */
static void apply_result(const tuner *t, const rig *r, gpu *g) {
    const order *found = find_order(t, r, g, g->settings.algorithm);
    const bool fits = found && strcmp(order_text(found, "model"), g->model) == 0;
    g->hardware->tuned =
        hardware_values_of_json(fits ? json_object_get(found->body, "settings") : NULL);
    g->hardware->tuned_for = g->settings.algorithm;
}

/* A rig with a new disk has a new key, and the same GPUs. */
static void follow_replacements(tuner *t, const char *kind) {
    EACH_ORDER(o, t->orders, kind) {
        char hex[KEY_HEX_SIZE];
        rig_key key;
        text_copy(hex, sizeof hex, o->subject);
        if (!orders_find(t->orders, ORDER_REPLACED, hex) || !rules_present_key(t->orders, hex, key))
            continue;
        const char *rest = o->subject + strlen(hex);
        char *subject = must_format("%s%s", rig_key_hex(key, hex), rest);
        if (!orders_record(t->orders, kind, subject))
            orders_give(t->orders, kind, subject, json_incref(o->body));
        orders_end(t->orders, o);
        free(subject);
    }
}

static void apply_results(tuner *t) {
    if (t->orders->serial != t->followed && orders_next(t->orders, ORDER_REPLACED, NULL)) {
        follow_replacements(t, ORDER_TUNED);
        follow_replacements(t, ORDER_TUNE);
    }
    for (const order *o = orders_since(t->orders, t->followed); o; o = TAILQ_NEXT(o, by_serial)) {
        rig *r = NULL;
        gpu *g = strcmp(o->kind, ORDER_TUNED) == 0 ? tuner_gpu_of(t, o, &r) : NULL;
        if (g && g->hardware && !g->hardware->is_tuning)
            trial_end(g);
    }
    t->followed = t->orders->serial;
    if (!orders_next(t->orders, ORDER_TUNED, NULL))
        return;
    for (size_t i = 0; i < t->roster->count; i++) {
        const rig *r = t->roster->rigs[i];
        for (size_t k = 0; r->connected && k < r->gpu_count; k++) {
            gpu *g = r->gpus[k];
            if (g->hardware && !g->hardware->is_tuning && g->settings.algorithm &&
                g->hardware->tuned_for != g->settings.algorithm)
                apply_result(t, r, g);
        }
    }
}

static void end_run(tuning_run *run) {
    trial_end(run->gpu);
    if (run->gpu->hardware)
        run->gpu->hardware->is_tuning = false;
    run->rig = NULL;
}

static json_t *measurement_json(const measurement *m) {
    return m->rate > 0 ? json_pack("{sf sf}", "rate", m->rate, "watts", m->watts) : json_null();
}

static void store_result(tuner *t, const tuning_run *run, const order *wish) {
    const search *s = &run->search;
    char text[HW_TEXT_SIZE];
    char *subject = tuner_subject(run->rig, run->gpu, run->algorithm);
    log_info("rig %s: %s is tuned for %s after %u trials: %s", run->rig->record.name, run->gpu->id,
             run->algorithm->name, s->trials, s->failure ? s->failure : hw_format(&s->best, text));
    orders_give(t->orders, ORDER_TUNED, subject,
                json_pack("{ss ss sI so so so ss?}", "model", run->gpu->model, "goal",
                          order_text(wish, "goal"), "time", (json_int_t)clock_unix_time(),
                          "settings", hardware_values_json(&s->best), "before",
                          measurement_json(&s->before), "after", measurement_json(&s->after),
                          "failure", s->failure));
    orders_end(t->orders, wish);
    free(subject);
}

static void advance_run(tuner *t, tuning_run *run, instant now) {
    gpu *g = run->gpu;
    const bool is_there = hardware_is_tuning(g); /* and not forgotten */
    const order *wish = is_there ? find_order(t, run->rig, g, NULL) : NULL;
    if (!wish || wish->clock != run->clock || g->settings.algorithm != run->algorithm ||
        now - run->trial.counted_at >= MAX_STANDSTILL) {
        end_run(run);
        return;
    }
    trial_verdict verdict = TRIAL_PASSED;
    measurement got;
    if (!trial_advance(&run->trial, g, run->rig->connected, now, &verdict, &got))
        return;
    char text[HW_TEXT_SIZE];
    log_debug("rig %s: %s %s at %s: %g %s/s, %.1f W", run->rig->record.name, g->id,
              verdict == TRIAL_PASSED ? "passed" : "failed",
              hw_format(&run->trial.plan.values, text), got.rate, run->algorithm->unit, got.watts);
    search_take(&run->search, verdict, &got);
    if (run->search.phase != SEARCH_DONE) {
        trial_begin(&run->trial, &run->search.trial, g, now);
        return;
    }
    store_result(t, run, wish);
    end_run(run);
}

/* A free place, unless the rig or the farm has its share of runs. */
static tuning_run *find_place(tuner *t, const rig *r, size_t most) {
    tuning_run *place = NULL;
    size_t used = 0;
    for (tuning_run *run = t->runs; run < t->runs + MAX_TUNED_AT_ONCE; run++) {
        if (r && run->rig == r)
            return NULL;
        used += run->rig != NULL;
        place = run->rig ? place : run;
    }
    return used < most ? place : NULL;
}

static void start_run(tuner *t, const order *wish, size_t most, instant now) {
    rig *r = NULL;
    gpu *g = tuner_gpu_of(t, wish, &r);
    tuning_run *run = g ? find_place(t, r, most) : NULL;
    tune_prices prices = {0};
    if (!run || !r->connected || g->state != GPU_MINING || !g->work->job ||
        !g->settings.algorithm || tuner_obstacle(g) || hardware_is_capped(g))
        return;
    if (!tuner_find_prices(t, r, g, order_text(wish, "goal"), &prices))
        return;
    log_info("rig %s: tuning %s for %s", r->record.name, g->id, g->settings.algorithm->name);
    apply_result(t, r, g);
    *run = (tuning_run){r, g, g->settings.algorithm, .clock = wish->clock};
    g->hardware->is_tuning = true;
    search_begin(&run->search, &g->hardware->report.ranges, &g->settings.hardware,
                 &g->hardware->tuned, &prices);
    trial_begin(&run->trial, &run->search.trial, g, now);
}

static void start_runs(tuner *t, instant now) {
    size_t gpus = 0;
    for (size_t i = 0; i < t->roster->count; i++)
        gpus += t->roster->rigs[i]->gpu_count;
    const size_t most = MAX(gpus / 10, MIN_TUNED_AT_ONCE);
    EACH_ORDER(wish, t->orders, ORDER_TUNE) {
        if (!find_place(t, NULL, most))
            return;
        start_run(t, wish, most, now);
    }
}

void tuner_tick(tuner *t, instant now) {
    if (now < t->advance_at)
        return;
    t->advance_at = now + SECOND;
    for (tuning_run *run = t->runs; run < t->runs + MAX_TUNED_AT_ONCE; run++) {
        if (run->rig)
            advance_run(t, run, now);
    }
    apply_results(t);
    if (now >= t->start_at && orders_next(t->orders, ORDER_TUNE, NULL)) {
        t->start_at = now + START_INTERVAL;
        start_runs(t, now);
    }
}
