#include "kernels/cuckoo/tuning.h"

#include <stdio.h>
#include <string.h>

#include "common/log.h"
#include "common/memory.h"
#include "kernels/tuner.h"

extern const char cuckoo_source[];

/* In the order of what they may gain, since a slow GPU has no time for all. */
enum { ITEMS, RECIPE, SERIAL, GRAPHS, ROUNDS, BATCHES };

/* The H100's costs rank the plans roughly for any GPU. One that they put further behind than this
 * is not timed. */
static const double MAX_COST_RATIO = 1.25;

static void list_settings(tuner_setting settings[TUNER_MAX_SETTINGS], const geometry *g) {
    const uint32_t rounds = g->rounds;
    settings[ITEMS] = (tuner_setting){"items", 8, 16, .timed = {8}};
    settings[RECIPE] = (tuner_setting){.name = "recipe"};
    for (uint32_t i = 0; (settings[RECIPE].words[i] = plan_name(g, i)); i++)
        settings[RECIPE].timed[i] = i + 1;
    settings[SERIAL] = (tuner_setting){"serial", .words = {"serial"}, .timed = {1}};
    settings[GRAPHS] = (tuner_setting){"graphs", 1, STREAM_MAX_QUEUES, .timed = {2}};
    settings[ROUNDS] = (tuner_setting){"rounds", rounds - rounds / 3, 2 * rounds,
                                       .timed = {rounds + 12, rounds - 10, rounds + 28}};
    settings[BATCHES] =
        (tuner_setting){"batches", 1, PLAN_MAX_BATCHES, .timed = {64, 43, 32, 22, 16, 8, 4, 2}};
}

static engine_request request_of(const engine *e, const tuner_choice *choice) {
    const uint32_t *of = choice->of;
    geometry g = geometry_choose(e->alg, &e->c->dev);
    geometry_adjust(&g, of[ITEMS], of[ROUNDS]);
    const char *name = of[RECIPE] ? plan_name(&g, of[RECIPE] - 1) : NULL;
    return (engine_request){
        g, {name, of[BATCHES], of[SERIAL] || of[GRAPHS] > 1}, MAX(of[GRAPHS], 1)};
}

/* 0 if it does not fit. */
static double cost_of(const engine *e, const tuner_choice *choice) {
    const engine_request asked = request_of(e, choice);
    plan p;
    error ignored;
    engine_plan(&p, &asked, e->bytes, &ignored);
    const double cost = p.work.cost;
    schedule_free(&p.work);
    return cost;
}

typedef struct {
    engine *e;
    tuner *t;
    tuner_choice current; /* of the engine, if it is set up */
    bool is_set_up;
} timing;

static bool is_worth_timing(const timing *run, const tuner_choice *trial) {
    const tuner_choice *best = &run->t->best;
    if (memcmp(trial, best, sizeof *best) == 0)
        return true;
    if (trial->of[GRAPHS] != best->of[GRAPHS] && !run->e->suits_two_graphs)
        return false;
    const double cost = cost_of(run->e, trial), best_cost = cost_of(run->e, best);
    const bool same_work = cost == best_cost && trial->of[GRAPHS] == best->of[GRAPHS];
    const bool same_tile = request_of(run->e, trial).g.tile == request_of(run->e, best).g.tile;
    return cost > 0 && !(same_tile && (same_work || cost > MAX_COST_RATIO * best_cost));
}

/* Setting up costs a graph, which takes some GPUs minutes. */
static bool change_to(timing *run, const tuner_choice *choice, opencl_fault *fault) {
    const engine_request asked = request_of(run->e, choice);
    const duration building = run->e->building;
    run->is_set_up = (run->is_set_up && memcmp(choice, &run->current, sizeof *choice) == 0) ||
                     engine_change(run->e, &asked, fault);
    run->t->deadline += run->e->building - building;
    run->current = *choice;
    return run->is_set_up;
}

static double rate_of(void *context, const tuner_choice *trial) {
    timing *run = context;
    if (!is_worth_timing(run, trial))
        return TUNER_SKIPPED;
    error err;
    opencl_fault fault = {.err = &err};
    double rate = 0;
    if (change_to(run, trial, &fault) && engine_time(run->e, &rate, &fault))
        return rate;
    run->is_set_up = false;
    char text[TUNER_TEXT_SIZE];
    log_warning("%s: skipped the plan \"%s\": %s", run->e->c->dev.id,
                tuner_format(run->t, trial, text)[0] ? text : "default", err.text);
    return TUNER_FAILED;
}

/* The first plan has shown how much memory the GPU grants, and the result is kept for that much. */
static bool tune(engine *e, tuner *t, opencl_fault *fault) {
    timing run = {e, t, t->given, true};
    tuner_start(t, cuckoo_source, e->bytes);
    tuner_finish(t, rate_of, &run);
    if (change_to(&run, &t->best, fault))
        return true;
    log_info("%s: the timed plan cannot run now (%s)", e->c->dev.id, fault->err->text);
    t->best = t->given;
    const engine_request asked = request_of(e, &t->best);
    return engine_change_or_shrink(e, &asked, fault);
}

static void describe(engine *e, const tuner *t) {
    tuner_choice rest = t->best;
    rest.of[RECIPE] = rest.of[SERIAL] = 0; /* the description shows these already */
    rest.of[ITEMS] = rest.of[ITEMS] ? e->g.items : 0;
    rest.of[ROUNDS] = rest.of[ROUNDS] ? e->g.rounds : 0;
    rest.of[BATCHES] = rest.of[BATCHES] ? plan_batches(&e->g, rest.of[BATCHES]) : 0;
    char text[TUNER_TEXT_SIZE], *description = e->chosen.description;
    const size_t used = strlen(description);
    if (tuner_format(t, &rest, text)[0])
        snprintf(description + used, sizeof e->chosen.description - used, ", %s", text);
}

bool tuning_open_engine(engine *e, const algorithm *alg, const opencl_context *c, uint64_t budget,
                        const solver_options *options, opencl_fault *fault) {
    *e = (engine){.alg = alg, .c = c, .g = geometry_choose(alg, &c->dev)};
    tuner_setting settings[TUNER_MAX_SETTINGS];
    list_settings(settings, &e->g);
    tuner t;
    bool opened = tuner_open(&t, settings, alg, &c->dev, options, fault);
    if (opened) {
        const engine_request asked = request_of(e, &t.given);
        opened = engine_open(e, &asked, budget, options, fault) &&
                 (options->plan || e->g.edge_bits < CUCKOO_MIN_COIN_BITS || tune(e, &t, fault));
    }
    if (opened)
        describe(e, &t);
    tuner_close(&t);
    return opened;
}
