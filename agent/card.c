#include "agent/card.h"

#include <inttypes.h>
#include <stdlib.h>

#include "agent/fit.h"
#include "agent/recovery.h"
#include "agent/sensors/gauge.h"
#include "agent/shift.h"
#include "agent/shortage.h"
#include "agent/thermostat.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/number.h"

#define STATE(name) WIRE__DEVICE_STATE__##name

static const char quarantine_reason[] = "the controller has quarantined it for wrong results";

struct card {
    card_surroundings *around;
    device dev;
    settings set; /* the agent's, with the controller's directive applied */
    directive told;
    lease_queue leases;
    tally totals;
    shift work;
    gauge *sensors;
    bool stopped, paused;
    bool needs_turn; /* its next worker's start is the agent's own doing */

    recovery restarts;
    bool down; /* from a failure until the next worker starts */
    Wire__DeviceState failure;
    error fault; /* kept until a worker passes its self-test */
    shortage memory;

    heat warmth;
    uint32_t default_limit; /* 0 until its temperature has been read */
    uint32_t passed_limit;  /* 0 unless it is hot */
    error why_hot;

    hook *running_hook;
    const algorithm *clocked_for;         /* what the hook was last told to prepare the card for */
    bool owes_set_aside, owes_quarantine; /* events that the hook has yet to hear of */
    bool has_worked;                      /* since the agent's start, or its last quarantine */
};

static bool is_off(const card *c) {
    return c->told.disabled || c->told.quarantined;
}

static bool may_work(const card *c) {
    return !c->stopped && !c->paused && !is_off(c) && c->warmth != HEAT_HOT &&
           !c->restarts.set_aside;
}

static bool lacks_memory_for(const card *c, const algorithm *alg, instant now) {
    uint64_t lacked = shortage_bytes(&c->memory, now);
    return lacked > 0 && solver_least_memory(alg, &c->dev) >= lacked;
}

/* Brings the report to now. */
static void take_stock(card *c, instant now) {
    Wire__DeviceState state = shift_state(&c->work);
    error reason = {""};
    if (c->work.watch.phase == WORKER_READY && !c->down) {
        c->fault.text[0] = '\0';
        if (c->memory.bytes > 0)
            shortage_note_success(&c->memory, solver_least_memory(c->work.alg, &c->dev));
    }
    if (c->restarts.set_aside) {
        state = STATE(SET_ASIDE);
        error_set(&reason, "failure %" PRIu64 " in a row: %s", c->restarts.failures, c->fault.text);
    } else if (c->down && (c->warmth != HEAT_HOT || !recovery_is_due(&c->restarts, now))) {
        state = c->failure;
        reason = c->fault;
    } else if (c->warmth == HEAT_HOT) {
        state = STATE(HOT);
        reason = c->why_hot;
    } else if (c->running_hook && c->clocked_for) {
        state = STATE(STARTING);
        error_set(&reason, "waiting for the rig's hook");
    } else if (state == STATE(STARTING) && c->fault.text[0]) {
        error_set(&reason, "trying again after this: %s", c->fault.text);
    } else if (state == STATE(IDLE) && shortage_bytes(&c->memory, now) > 0) {
        reason = c->fault;
    }
    c->totals.report.lacked_bytes = shortage_bytes(&c->memory, now);
    tally_set_state(&c->totals, state, reason.text, now);
    if (c->work.watch.phase != WORKER_READY || state == STATE(HOT))
        c->totals.report.rate = 0;
    c->totals.report.sensors = gauge_sensors(c->sensors, now);
    c->totals.report.energy_mj = gauge_energy_mj(c->sensors);
}

/* That is not the card's fault, and must not end in its being set aside. */
static void on_crowding(card *c, const char *why, instant now) {
    recovery_wait(&c->restarts, now);
    if (!shortage_note(&c->memory, c->work.lacked_bytes, now)) {
        log_error("%s (%s): %s; trying again", c->dev.id, c->dev.model, why);
        return;
    }
    log_error("%s (%s): %s; it will mine only what needs less than %s for %" PRId64 " minutes",
              c->dev.id, c->dev.model, why, c->work.alg->name, SHORTAGE_TIME / (60 * SECOND));
    card_drop_leases(c);
}

static void on_failure(void *context, Wire__DeviceState how, const char *why, instant now) {
    card *c = context;
    if (c->restarts.set_aside)
        return;
    c->down = c->needs_turn = true;
    c->failure = how;
    error_set(&c->fault, "%s", why);
    if (how != STATE(HUNG) && c->work.lacked_bytes > 0) {
        on_crowding(c, why, now);
        return;
    }
    recovery_fail(&c->restarts, c->totals.states[STATE(MINING)].ms, now);
    if (!c->restarts.set_aside) {
        log_error("%s (%s): %s; trying again in %" PRId64 " s", c->dev.id, c->dev.model, why,
                  c->restarts.pause / SECOND);
        return;
    }
    log_error("%s (%s): %s; after failure %" PRIu64 " in a row it is set aside, until 'rookeryctl "
              "gpu release' or the agent's next start",
              c->dev.id, c->dev.model, why, c->restarts.failures);
    c->owes_set_aside = true;
    card_drop_leases(c);
}

static void on_stirred(void *context) {
    card *c = context;
    c->around->stirred(c->around->context);
}

card *card_open(card_surroundings *around, const device *dev, instant now) {
    card *c = must_alloc(1, sizeof *c);
    c->around = around;
    c->dev = *dev;
    c->set = *around->set;
    c->restarts.most_failures = around->rules->most_failures;
    c->sensors = gauge_open(around->loop, around->set, &c->dev, now);
    c->work = (shift){.loop = around->loop,
                      .dev = &c->dev,
                      .leases = &c->leases,
                      .totals = &c->totals,
                      .finds = around->finds,
                      .failed = on_failure,
                      .stirred = on_stirred,
                      .context = c,
                      .watch.kind = dev->kind};
    tally_init(&c->totals, c->dev.id, now);
    return c;
}

void card_close(card **c) {
    shift_close(&(*c)->work);
    hook_abandon(&(*c)->running_hook);
    gauge_close(&(*c)->sensors);
    free(*c);
    *c = NULL;
}

const device *card_device(const card *c) {
    return &c->dev;
}

/* Of two limits, where 0 is none. */
static uint64_t lower_limit(uint64_t one, uint64_t other) {
    return one && other ? MIN(one, other) : MAX(one, other);
}

static void watch_heat(card *c, instant now) {
    const Wire__Sensors *sensors = gauge_sensors(c->sensors, now);
    /* A threshold that was told once holds, also when a later call for it fails. */
    if (c->default_limit == 0 ||
        (reading_is_known(sensors, READING(TEMPERATURE)) && sensors->slowdown_celsius))
        c->default_limit = thermostat_default_limit(sensors);
    uint32_t limit = lower_limit(c->around->rules->max_temperature, c->told.max_temperature);
    if (limit == 0)
        limit = c->default_limit;
    heat next = thermostat_judge(c->passed_limit, limit, sensors, &c->why_hot);
    if (next == HEAT_HOT && reading_is_known(sensors, READING(TEMPERATURE)))
        c->passed_limit = limit;
    if (next == c->warmth || gauge_is_warming_up(c->sensors, now))
        return;
    if (next == HEAT_HOT) {
        log_warning("%s (%s): at %g °C %s", c->dev.id, c->dev.model,
                    sensors->temperature_millicelsius / 1e3, c->why_hot.text);
        card_drop_leases(c);
    } else if (next == HEAT_UNWATCHED) {
        log_warning("%s (%s): its temperature cannot be read, so it mines without its limit of "
                    "%" PRIu32 " °C",
                    c->dev.id, c->dev.model, limit);
    } else if (c->warmth == HEAT_HOT && !turnstile_pass(&c->around->starts, now)) {
        error_set(&c->why_hot, "it has cooled, and waits for its turn to start");
        return;
    } else if (c->warmth == HEAT_HOT) {
        log_info("%s (%s): no longer too hot", c->dev.id, c->dev.model);
    }
    c->warmth = next;
    if (next != HEAT_HOT)
        c->passed_limit = 0;
}

static void run_hook(card *c, const char *event, const algorithm *alg, const char *reason,
                     instant now) {
    const hook_facts facts = {event, &c->dev, alg ? alg->name : "", reason};
    c->running_hook = hook_start(c->around->loop, &c->around->rules->hook, &facts, now);
}

/* The hook gets a card that its worker has let go of, if it ever will. It may reset the card, so
 * the clocks are set again before the next start. */
static void tell_hook_of_trouble(card *c, instant now) {
    bool released = !c->work.worker || c->work.watch.phase == WORKER_STUCK;
    if (!released || c->running_hook || c->stopped || !(c->owes_set_aside || c->owes_quarantine))
        return;
    c->clocked_for = NULL;
    if (c->owes_set_aside) {
        c->owes_set_aside = false;
        run_hook(c, "set_aside", c->work.alg, c->fault.text, now);
    } else {
        c->owes_quarantine = false;
        run_hook(c, "quarantined", c->work.alg, quarantine_reason, now);
    }
}

/* A card that is down asks for no lease: it first has to pass a self-test of what it failed at. */
static void start_worker(card *c, instant now) {
    const algorithm *next = queue_next_algorithm(&c->leases);
    error too_small;
    if (!next && c->down && !lacks_memory_for(c, c->work.alg, now) &&
        fit_check(c->work.alg, &c->dev, c->set.memory_cap, &too_small))
        next = c->work.alg;
    if (!next) {
        c->down = false;
        return;
    }
    if (next != c->clocked_for) {
        c->clocked_for = next;
        run_hook(c, "algorithm", next, "", now);
    }
    if (c->running_hook || (c->needs_turn && !turnstile_pass(&c->around->starts, now)))
        return;
    c->down = c->needs_turn = false;
    c->has_worked = true;
    shift_start(&c->work, &c->set, next, now);
}

void card_advance(card *c, instant now) {
    watch_heat(c, now);
    queue_expire(&c->leases, now);
    shift_advance(&c->work, now);
    hook_advance(&c->running_hook, now);
    tell_hook_of_trouble(c, now);
    bool due = may_work(c) && recovery_is_due(&c->restarts, now);
    if (due && c->work.watch.phase == WORKER_STUCK)
        shift_report_stuck(&c->work, now);
    else if (due && !c->work.worker && !c->running_hook)
        start_worker(c, now);
    else if (is_off(c) && !c->work.worker && !c->restarts.set_aside)
        c->down = false; /* The operator knows of this card. */
    gauge_advance(c->sensors, shift_state(&c->work), now);
    take_stock(c, now);
}

bool card_add_lease(card *c, const lease_terms *terms, const lease *work, error *err) {
    if (!may_work(c))
        return true;
    if (!fit_check(terms->alg, &c->dev, c->around->set->memory_cap, err))
        return false;
    char allowed[NUMBER_TEXT_SIZE];
    if (!fit_check(terms->alg, &c->dev, c->set.memory_cap, err))
        return FAIL(err, "%s needs more than the %s that the controller's memory_gib allows",
                    terms->alg->name, number_format_bytes(c->set.memory_cap, allowed));
    if (lacks_memory_for(c, terms->alg, clock_now()))
        return FAIL(err, "%s needs more memory than is free", terms->alg->name);
    return queue_add(&c->leases, terms, work) ||
           FAIL(err, "%d leases are waiting already", QUEUE_MOST_WAITING);
}

void card_cancel_lease(card *c, const lease_origin *origin, bool abort_now) {
    queue_cancel(&c->leases, origin, abort_now);
}

void card_drop_leases(card *c) {
    queue_expire(&c->leases, NEVER);
}

void card_set_paused(card *c, bool paused) {
    if (paused && !c->paused)
        card_drop_leases(c);
    c->paused = paused;
}

static void end_work(card *c, const char *why) {
    log_info("%s (%s): %s", c->dev.id, c->dev.model, why);
    c->needs_turn |= c->work.worker != NULL;
    card_drop_leases(c);
    shift_dismiss(&c->work);
}

void card_follow(card *c, const directive *told) {
    const settings *own = c->around->set;
    uint64_t memory_cap =
        lower_limit(own->memory_cap, told->memory_cap < c->dev.memory_bytes ? told->memory_cap : 0);
    duration launch_time = told->launch_time ? told->launch_time : own->launch_time;
    if (told->quarantined && !c->told.quarantined) {
        /* Not again after a restart, or a hook that reboots the rig would do so for ever. */
        c->owes_quarantine |= c->has_worked;
        c->has_worked = false;
        end_work(c, quarantine_reason);
    } else if (told->disabled && !c->told.disabled) {
        end_work(c, "the controller has disabled it");
    } else if (memory_cap != c->set.memory_cap || launch_time != c->set.launch_time) {
        end_work(c, "the controller has changed its memory or launch time");
    }
    if (is_off(c) && !told->disabled && !told->quarantined)
        log_info("%s (%s): the controller lets it work again", c->dev.id, c->dev.model);
    c->told = *told;
    c->set.memory_cap = memory_cap;
    c->set.launch_time = launch_time;
}

void card_retry(card *c) {
    if (!c->restarts.set_aside)
        return;
    c->memory = (shortage){0};
    log_info("%s (%s): no longer set aside", c->dev.id, c->dev.model);
    recovery_forgive(&c->restarts);
}

bool card_wants_lease(const card *c) {
    return may_work(c) && !c->down && !queue_next_algorithm(&c->leases) &&
           queue_worker_is_short(&c->leases);
}

Wire__DeviceReport *card_report(card *c, instant now) {
    take_stock(c, now);
    return &c->totals.report;
}

const char *card_state_name(const card *c) {
    static const char *const names[TALLY_STATES] = {"starting", "idle",      "mining", "failed",
                                                    "hung",     "set_aside", "hot"};
    if (c->totals.report.state != STATE(IDLE))
        return names[c->totals.report.state];
    if (is_off(c))
        return c->told.quarantined ? "quarantined" : "disabled";
    return c->paused ? "paused" : "idle";
}

void card_stop(card *c, instant now) {
    c->stopped = true;
    card_drop_leases(c);
    card_advance(c, now);
    shift_dismiss(&c->work);
}

bool card_is_busy(const card *c) {
    return c->work.worker || c->running_hook;
}
