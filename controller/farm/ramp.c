#include "controller/farm/ramp.h"

#include "common/memory.h"

enum { USUAL_GPUS_PER_SECOND = 50 };

#define LONGEST_USUAL_RAMP (30 * SECOND)

void ramp_configure(ramp *pace, const config *cfg, size_t gpu_count) {
    duration usual =
        MIN(SECOND / USUAL_GPUS_PER_SECOND, LONGEST_USUAL_RAMP / (duration)MAX(gpu_count, 1));
    pace->farm_interval = cfg->farm_ramp ? cfg->farm_ramp : usual;
    pace->rig_interval = cfg->rig_ramp;
}

bool ramp_has_turn(const ramp *pace, const rig *r, instant now) {
    return pace->next_turn <= now && r->next_turn <= now;
}

/* Turns that went unused are not saved up beyond one tick. */
static instant after_turn(instant turn, duration interval, instant now) {
    return MAX(turn, now - MAX(RAMP_TICK - interval, 0)) + interval;
}

void ramp_take_turn(ramp *pace, rig *r, instant now) {
    pace->next_turn = after_turn(pace->next_turn, pace->farm_interval, now);
    r->next_turn = after_turn(r->next_turn, pace->rig_interval, now);
}

bool ramp_admit(const ramp *pace, rig *r, gpu *g, instant now) {
    seat *s = &g->seat;
    bool starved = s->obstacle && g->state == WIRE__DEVICE_STATE__IDLE;
    if (s->job && !starved)
        g->warm_until = now + RAMP_WARM_TIME;
    bool withdrawn = gpu_is_withdrawn(g);
    bool starts = now >= g->warm_until && now < s->engaged_until && !s->paused && !withdrawn;
    g->awaits_turn = starts && !ramp_has_turn(pace, r, now);
    r->awaits_turn |= g->awaits_turn;
    s->barred = withdrawn || g->awaits_turn;
    return starts;
}
