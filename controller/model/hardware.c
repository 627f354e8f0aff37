#include "controller/model/hardware.h"

#include <string.h>

#include "common/memory.h"
#include "common/shared.h"
#include "common/text.h"

/* For the step to reach the GPU, and the solutions from before it to be judged. */
#define EXCUSE_TIME (15 * SECOND)

gpu_hardware *hardware_of(gpu *g) {
    if (!g->hardware)
        g->hardware = must_alloc(1, sizeof *g->hardware);
    return g->hardware;
}

hw_values hardware_tuned(const gpu *g) {
    const gpu_hardware *h = g->hardware;
    return h && h->tuned_for == g->settings.algorithm ? h->tuned : (hw_values){0};
}

static hw_values uncapped(const gpu *g) {
    const hw_values tuned = hardware_tuned(g);
    return hw_merge(&g->settings.hardware, &tuned);
}

static bool same_clocks(const hw_values *a, const hw_values *b) {
    const hw_values first = hw_only(a, HW_CLOCKS);
    const hw_values second = hw_only(b, HW_CLOCKS);
    return hw_equal(&first, &second);
}

static bool is_blamed(const gpu_hardware *h, const hw_order *order) {
    return same_clocks(&h->blamed.asked, &order->asked) &&
           strcmp(h->blamed.algorithm, order->algorithm) == 0;
}

/* 0 unless the cap lowers it. */
static int32_t capped_limit(const gpu *g) {
    power_limits power;
    if (!g->hardware || g->hardware->capped_w == 0 || !hardware_power_limits(g, &power))
        return 0;
    const int32_t watts = MAX(g->hardware->capped_w, power.min);
    return watts < power.uncapped ? MIN(watts, power.max) : 0;
}

bool hardware_is_capped(const gpu *g) {
    return capped_limit(g) > 0;
}

hw_order hardware_order(const gpu *g) {
    const gpu_hardware *h = g->hardware;
    hw_order order = {.asked = uncapped(g)};
    if (g->settings.algorithm && (h || order.asked.given))
        text_copy(order.algorithm, sizeof order.algorithm, g->settings.algorithm->name);
    if (!h)
        return order;
    if (hardware_is_capped(g))
        hw_put(&order.asked, HW_POWER_LIMIT, capped_limit(g));
    order.steps_back = is_blamed(h, &order) ? h->blamed.steps_back : 0;
    order.self_tests = h->self_tests;
    return order;
}

void hardware_take_report(gpu *g, const hw_report *report, const char *reason) {
    if (!report && !g->hardware)
        return;
    gpu_hardware *h = hardware_of(g);
    h->reported = report != NULL;
    if (report) {
        h->report = *report;
        shared_set_text(&h->reason, reason, NULL);
    }
}

const hw_report *hardware_report(const gpu *g) {
    return g->hardware && g->hardware->reported ? &g->hardware->report : NULL;
}

const char *hardware_reason(const gpu *g) {
    const hw_report *report = hardware_report(g);
    const hw_order order = hardware_order(g);
    if (report && hw_equal(&report->asked, &order.asked))
        return g->hardware->reason;
    return order.asked.given ? "its agent has yet to take them, or is too old to set hardware" : "";
}

bool hardware_is_tuning(const gpu *g) {
    return g->hardware && g->hardware->is_tuning;
}

bool hardware_is_unapplied(const gpu *g) {
    const hw_report *report = hardware_report(g);
    const uint32_t applied = report ? report->applied.given : 0;
    return g->state == GPU_MINING && hardware_order(g).asked.given & ~applied;
}

unsigned hardware_steps_back(const gpu *g) {
    const hw_report *report = hardware_report(g);
    const hw_values asked = uncapped(g);
    return report && same_clocks(&report->asked, &asked) && hw_raised(&asked, &report->ranges.stock)
               ? report->steps_back
               : 0;
}

clocks_blame hardware_take_wrong_result(gpu *g, instant now) {
    gpu_hardware *h = g->hardware;
    if (!h || now < h->excused_until)
        return h ? CLOCKS_JUST_STEPPED : CLOCKS_BLAMELESS;
    hw_order order = hardware_order(g);
    const hw_values *stock = &h->report.ranges.stock;
    order.steps_back = MAX(order.steps_back, hardware_steps_back(g)) + 1;
    if (!h->reported || order.steps_back > HW_MAX_STEPS_BACK ||
        !(hw_raised(&order.asked, stock) & h->report.applied.given))
        return CLOCKS_BLAMELESS;
    h->blamed = order;
    h->excused_until = now + EXCUSE_TIME;
    return CLOCKS_STEP_BACK;
}

bool hardware_power_limits(const gpu *g, power_limits *out) {
    const hw_report *report = hardware_report(g);
    if (!report || !hw_has(&report->ranges.stock, HW_POWER_LIMIT))
        return false;
    const hw_ranges *ranges = &report->ranges;
    const hw_values asked = uncapped(g);
    const int32_t wanted = asked.of[HW_POWER_LIMIT];
    *out = (power_limits){.min = ranges->min.of[HW_POWER_LIMIT],
                          .max = ranges->max.of[HW_POWER_LIMIT],
                          .stock = ranges->stock.of[HW_POWER_LIMIT]};
    const bool holds = hw_has(&asked, HW_POWER_LIMIT) && wanted >= out->min && wanted <= out->max;
    out->uncapped = holds ? wanted : out->stock;
    out->present = hw_merge(&ranges->stock, &report->read_back).of[HW_POWER_LIMIT];
    return true;
}

void hardware_cap_power(gpu *g, int32_t watts) {
    if (watts > 0 || g->hardware)
        hardware_of(g)->capped_w = watts;
}

json_t *hardware_values_json(const hw_values *v) {
    json_t *object = json_object();
    for (size_t i = 0; i < HW_SETTINGS; i++) {
        if (hw_has(v, i))
            json_object_set_new(object, hw_kind_of(i)->name, json_integer(v->of[i]));
    }
    return object;
}

hw_values hardware_values_of_json(const json_t *object) {
    hw_values v = {0};
    for (size_t i = 0; i < HW_SETTINGS; i++) {
        const json_t *value = json_object_get(object, hw_kind_of(i)->name);
        if (json_is_integer(value))
            hw_put(&v, i, (int32_t)json_integer_value(value));
    }
    return v;
}
