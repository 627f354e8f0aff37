#include "kernels/tuner.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/cache_dir.h"
#include "common/file.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/number.h"
#include "kernels/opencl/program.h"

enum { STEPS = TUNER_MAX_SETTINGS * TUNER_MAX_VALUES, MAX_KEPT_BYTES = 1024 };

/* A start may end during a trial because that crashed the driver, or because it was stopped. */
enum { MAX_ATTEMPTS = 2 };

/* The last trial begins before this. */
static const duration MAX_TIME = 50 * SECOND;
/* Below this the earlier value stays, so that noise chooses nothing. */
static const double MIN_GAIN = 1.01;
static const double NEARLY_AS_FAST = 0.985;
/* What a driver says is free differs a little between starts. */
static const uint64_t MEMORY_GRAIN = 128 * MIB;

/* A kept file. It is written before each trial, so that a later start goes on from there. */
typedef struct {
    uint32_t step; /* STEPS at the end */
    uint32_t attempts;
    tuner_choice best;
} kept_result;

static uint32_t value_in(const tuner_setting *setting, const char *text) {
    for (uint32_t i = 0; i < TUNER_MAX_VALUES && setting->words[i]; i++) {
        if (strcmp(text, setting->words[i]) == 0)
            return i + 1;
    }
    const size_t size = setting->max > 0 ? strlen(setting->name) : 0;
    uint64_t value = 0;
    const bool sound = size > 0 && strncmp(text, setting->name, size) == 0 && text[size] == '=' &&
                       number_parse_u64(text + size + 1, &value) && value >= setting->min &&
                       value <= setting->max;
    return sound ? (uint32_t)value : 0;
}

static bool read_setting(tuner *t, const char *text) {
    for (size_t i = 0; i < TUNER_MAX_SETTINGS; i++) {
        const uint32_t value = value_in(&t->settings[i], text);
        if (value > 0 && t->given.of[i] == 0) {
            t->given.of[i] = value;
            return true;
        }
    }
    return false;
}

static bool read_plan(tuner *t, const char *plan, error *err) {
    char *copy = must_copy(plan);
    bool sound = true;
    for (char *rest = copy; sound && rest;)
        sound = read_setting(t, strsep(&rest, ","));
    free(copy);
    if (sound)
        return true;
    error_set(err, "there is no plan \"%.64s\"; %s takes, once each and with commas between:", plan,
              t->alg->name);
    const char *comma = "";
    for (const tuner_setting *own = t->settings; own < t->settings + TUNER_MAX_SETTINGS; own++) {
        for (size_t i = 0; i < TUNER_MAX_VALUES && own->words[i]; i++, comma = ",")
            error_set(err, "%s%s %s", err->text, i > 0 ? " or" : comma, own->words[i]);
        if (own->max == 0)
            continue;
        error_set(err, "%s%s %s=%u to %u", err->text, comma, own->name, own->min, own->max);
        comma = ",";
    }
    return false;
}

char *tuner_format(const tuner *t, const tuner_choice *choice, char text[TUNER_TEXT_SIZE]) {
    text[0] = '\0';
    for (size_t i = 0; i < TUNER_MAX_SETTINGS; i++) {
        const tuner_setting *own = &t->settings[i];
        const uint32_t value = choice->of[i];
        const size_t used = strlen(text), room = TUNER_TEXT_SIZE - used;
        if (value > 0 && own->words[0])
            snprintf(text + used, room, "%s%s", used ? "," : "", own->words[value - 1]);
        else if (value > 0)
            snprintf(text + used, room, "%s%s=%u", used ? "," : "", own->name, value);
    }
    return text;
}

bool tuner_open(tuner *t, const tuner_setting *settings, const algorithm *alg, const device *dev,
                const solver_options *options, opencl_fault *fault) {
    *t = (tuner){.alg = alg,
                 .dev = dev,
                 .cache_dir = options->cache_dir,
                 .may_time = !options->untimed && !options->profile,
                 .turn = -1};
    for (size_t i = 0; i < TUNER_MAX_SETTINGS && settings[i].name; i++)
        t->settings[i] = settings[i];
    fault->unknown_plan = options->plan && !read_plan(t, options->plan, fault->err);
    t->best = t->given;
    return !fault->unknown_plan;
}

static void end_turn(tuner *t) {
    if (t->turn >= 0)
        close(t->turn);
    t->turn = -1;
}

void tuner_close(tuner *t) {
    end_turn(t);
    free(t->folder);
    free(t->path);
    t->folder = t->path = NULL;
}

/* The value of that step; or 0 where there is none to try. */
static uint32_t value_at(const tuner *t, size_t step) {
    const size_t setting = step / TUNER_MAX_VALUES;
    return t->given.of[setting] ? 0 : t->settings[setting].timed[step % TUNER_MAX_VALUES];
}

static tuner_choice choice_at_step(const tuner *t) {
    tuner_choice choice = t->best;
    choice.of[t->step / TUNER_MAX_VALUES] = value_at(t, t->step);
    return choice;
}

static void skip_empty_steps(tuner *t) {
    while (t->step < STEPS && value_at(t, t->step) == 0)
        t->step++;
}

static void end_step(tuner *t) {
    t->step = t->out_of_time ? STEPS : t->step + 1;
    t->attempts = 0;
    t->tried_rate = 0;
    skip_empty_steps(t);
}

static void set_running(tuner *t, bool running) {
    t->running = running;
    t->trial = t->best;
    if (!running)
        end_turn(t);
}

static bool could_be_chosen(const tuner *t, const tuner_choice *choice) {
    tuner_choice known = t->given;
    for (size_t step = 0; step < STEPS; step++) {
        const size_t setting = step / TUNER_MAX_VALUES;
        if (value_at(t, step) > 0 && value_at(t, step) == choice->of[setting])
            known.of[setting] = choice->of[setting];
    }
    return memcmp(&known, choice, sizeof known) == 0;
}

static void keep(tuner *t) {
    const kept_result kept = {(uint32_t)t->step, t->attempts + 1, t->best};
    error err;
    if (t->turn < 0 || file_replace(t->path, &kept, sizeof kept, 0600, &err))
        return;
    log_warning("%s: the timed plan is not kept: %s", t->dev->id, err.text);
    end_turn(t);
}

/* Without the turn, the attempts may be those of a GPU that is still at work. */
static void load(tuner *t) {
    error ignored;
    size_t size = 0;
    kept_result *kept = t->path ? (void *)file_read(t->path, sizeof *kept, &size, &ignored) : NULL;
    if (kept && size == sizeof *kept && kept->step <= STEPS && could_be_chosen(t, &kept->best)) {
        t->step = kept->step;
        t->attempts = kept->attempts;
        t->best = kept->best;
        cache_dir_touch(t->path);
    }
    free(kept);
    skip_empty_steps(t);
    if (t->turn >= 0 && t->step < STEPS && t->attempts >= MAX_ATTEMPTS) {
        char plan[TUNER_TEXT_SIZE];
        const tuner_choice fatal = choice_at_step(t);
        log_warning("%s: skipped the plan \"%s\": two starts ended while timing it", t->dev->id,
                    tuner_format(t, &fatal, plan));
        end_step(t);
        if (t->step == STEPS)
            keep(t);
    }
    set_running(t, t->may_time && t->step < STEPS);
}

static void find_path(tuner *t, const char *source, uint64_t memory_bytes) {
    char given[TUNER_TEXT_SIZE];
    char *parent = must_format("%s/tuned", t->cache_dir);
    char *terms = must_format("%u %" PRIu64 " %s", t->dev->compute_units,
                              memory_bytes / MEMORY_GRAIN, tuner_format(t, &t->given, given));
    t->folder = program_cache_path(parent, t->dev, t->alg->name, "");
    t->path = program_cache_path(t->folder, t->dev, source, terms);
    free(terms);
    free(parent);
    cache_dir_trim(t->folder, "*.v*", MAX_KEPT_BYTES);
}

/* Another GPU may have the turn, and that is no failure. */
static bool try_turn(tuner *t, error *err) {
    if (!file_make_directory(t->folder, 0700, err))
        return false;
    t->turn = cache_dir_try_lock(t->folder);
    return t->turn >= 0 || errno == ETIMEDOUT ||
           FAIL(err, "cannot open %s: %s", t->folder, strerror(errno));
}

void tuner_start(tuner *t, const char *source, uint64_t memory_bytes) {
    if (t->dev->kind == DEVICE_CPU)
        return;
    if (t->cache_dir)
        find_path(t, source, memory_bytes);
    error err;
    if (t->folder && t->may_time && !try_turn(t, &err)) {
        log_warning("%s: the timed plan is not kept: %s", t->dev->id, err.text);
        tuner_close(t);
    }
    load(t);
}

static void log_rate(const tuner *t, double rate) {
    char plan[TUNER_TEXT_SIZE], text[NUMBER_TEXT_SIZE];
    tuner_format(t, &t->trial, plan);
    log_debug("%s: the plan %s makes %s", t->dev->id, plan[0] ? plan : "by default",
              number_format_rate(rate, t->alg->unit, text));
}

static bool wins(const tuner *t, double rate) {
    const bool lenient = t->settings[t->step / TUNER_MAX_VALUES].later_is_better;
    return rate > t->top_rate * (lenient ? NEARLY_AS_FAST : MIN_GAIN);
}

/* A value that wins or fails is followed by `best` again. The result is kept for long, and neither
 * one disturbed timing nor a GPU that has stopped working should decide it. */
void tuner_judge(tuner *t, double rate) {
    if (rate > 0)
        log_rate(t, rate);
    if (memcmp(&t->trial, &t->best, sizeof t->best) != 0) {
        if (rate < 0 || wins(t, rate)) {
            t->tried_rate = rate;
            t->trial = t->best;
            return;
        }
        end_step(t);
    } else if (rate < 0 && t->tried_rate < 0) {
        set_running(t, false);
        return;
    } else {
        t->top_rate = MAX(t->top_rate, rate);
        if (wins(t, t->tried_rate)) {
            t->best = choice_at_step(t);
            t->top_rate = MAX(t->top_rate, t->tried_rate);
        }
        if (t->tried_rate != 0 || t->out_of_time)
            end_step(t);
    }
    if (t->top_rate > 0)
        keep(t);
    set_running(t, t->step < STEPS);
    if (t->running)
        t->trial = choice_at_step(t);
}

void tuner_finish(tuner *t, double (*rate_of)(void *context, const tuner_choice *trial),
                  void *context) {
    if (t->running && t->folder && t->turn < 0) {
        t->turn = cache_dir_lock(t->folder, NULL);
        t->may_time = t->turn >= 0; /* or else that GPU may have hung in the next trial */
        if (!t->may_time)
            log_warning("%s: takes the best plan so far, since another GPU is still timing them",
                        t->dev->id);
        load(t);
    }
    if (t->running)
        log_info("%s: timing the plans of %s, which may take a minute", t->dev->id, t->alg->name);
    for (t->deadline = clock_now() + MAX_TIME; t->running;) {
        const double rate = rate_of(context, &t->trial);
        t->out_of_time = clock_now() >= t->deadline;
        tuner_judge(t, rate);
    }
}
