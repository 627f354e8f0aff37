#include "tests/bench/simulator/sim_gpu.h"

#include <stdlib.h>
#include <string.h>

#include "agent/ipc/lease_message.h"
#include "common/memory.h"
#include "pow/words.h"

bool sim_gpu_add_lease(sim_gpu *c, const Wire__Work *work, const Wire__Lease *item, instant now) {
    const Wire__Header *source = work->headers[item->header];
    c->newest_lease = item->id;
    c->asked = false;
    error ignored;
    if (!c->algorithm || strcmp(c->algorithm->name, source->algorithm) != 0)
        c->algorithm = algorithm_find(source->algorithm, &ignored);
    if (!c->algorithm || !c->algorithm->hash || c->lease_count == SIM_GPU_MAX_LEASES)
        return false;
    sim_gpu_lease *held = must_alloc(1, sizeof *held);
    held->algorithm = c->algorithm;
    held->expires = now + item->lifetime_ms * MILLISECOND;
    if (!lease_from_wire(work, item, &held->range, &ignored)) {
        free(held);
        return false;
    }
    c->hash_at = MAX(c->hash_at, now);
    c->leases[c->lease_count++] = held;
    return true;
}

static void remove_lease(sim_gpu *c, size_t at) {
    free(c->leases[at]);
    for (c->lease_count--; at < c->lease_count; at++)
        c->leases[at] = c->leases[at + 1];
}

void sim_gpu_cancel_lease(sim_gpu *c, uint64_t id) {
    for (size_t i = 0; i < c->lease_count; i++) {
        if (c->leases[i]->range.id == id)
            remove_lease(c, i);
    }
}

void sim_gpu_drop_leases(sim_gpu *c) {
    while (c->lease_count > 0)
        remove_lease(c, 0);
    c->newest_lease = 0;
    c->asked = false;
}

bool sim_gpu_search(sim_gpu *c, instant now, Wire__Solution *found) {
    bool wins = false;
    while (!wins && c->lease_count > 0 && c->hash_at <= now) {
        lease *range = &c->leases[0]->range;
        const algorithm *alg = c->leases[0]->algorithm;
        checked result;
        header_set_nonce(&range->header, range->first);
        wins = alg->verify(alg, range->header.bytes, range->header.size, NULL, NULL, &result) ==
                   VERIFY_OK &&
               u256_compare(&result.score, &range->target) <= 0;
        if (wins) {
            wire__solution__init(found);
            found->lease = range->id;
            found->device = c->id;
            found->algorithm = (char *)alg->name;
            found->nonce = range->first;
            found->score = load_be64(result.score.bytes);
        }
        c->finished++;
        c->hash_at += (duration)(SECOND / c->rate);
        if (range->first++ == range->last || now >= c->leases[0]->expires)
            remove_lease(c, 0);
    }
    return wins;
}

Wire__DeviceReport *sim_gpu_describe(const sim_gpu *c, duration uptime, sim_gpu_report *out) {
    *out = (sim_gpu_report){.report = WIRE__DEVICE_REPORT__INIT,
                            .work = WIRE__WORK_TOTAL__INIT,
                            .work_list = {&out->work},
                            .sensors = WIRE__SENSORS__INIT};
    Wire__DeviceReport *report = &out->report;
    report->device = (char *)c->id;
    report->state = c->lease_count > 0 ? WIRE__DEVICE_STATE__MINING : WIRE__DEVICE_STATE__IDLE;
    if (!c->algorithm)
        return report;
    report->algorithm = out->work.algorithm = (char *)c->algorithm->name;
    report->plan = "simulated: 1 nonce a launch, in work-groups of 1";
    report->rate = c->rate;
    out->work.finished = c->finished;
    report->work = out->work_list;
    report->n_work = 1;

    uint64_t mining_ms = (uint64_t)((double)c->finished / c->rate * 1000);
    uint64_t all_ms = MAX((uint64_t)(uptime / MILLISECOND), mining_ms);
    for (size_t i = 0; i < COUNT_OF(out->states); i++) {
        wire__state_total__init(out->state_list[i] = &out->states[i]);
        out->states[i].state = i == 0 ? WIRE__DEVICE_STATE__IDLE : WIRE__DEVICE_STATE__MINING;
        out->states[i].ms = i == 0 ? all_ms - mining_ms : mining_ms;
    }
    report->states = out->state_list;
    report->n_states = COUNT_OF(out->states);

    out->sensors.known = (1U << (WIRE__SENSORS__READING__MEMORY_CLOCK + 1)) - 1;
    out->sensors.temperature_millicelsius = 61000;
    out->sensors.power_mw = 200000;
    out->sensors.fan_percent = 55;
    out->sensors.core_clock_mhz = 1800;
    out->sensors.memory_clock_mhz = 7000;
    report->sensors = &out->sensors;
    report->energy_mj = all_ms * out->sensors.power_mw / 1000;
    return report;
}
