/* Choosing a solver's settings by timing them on the GPU. One setting changes at a time, and the
 * result is kept in the cache directory for every GPU of that model and driver. */
#pragma once

#include "kernels/opencl/context.h"
#include "kernels/solver.h"

enum { TUNER_MAX_SETTINGS = 6, TUNER_MAX_VALUES = 8, TUNER_TEXT_SIZE = 64 };

/* In place of a rate: the trial is not worth timing; or it did not run, or gave a wrong result. */
enum { TUNER_SKIPPED = 0, TUNER_FAILED = -1 };

/* A number that is 0 while it is left to the solver. */
typedef struct {
    const char *name;
    uint32_t min, max;                   /* that a plan may give, as in "pads=8192"; 0 for none */
    const char *words[TUNER_MAX_VALUES]; /* or else what a plan calls the values from 1 on */
    uint32_t timed[TUNER_MAX_VALUES];    /* the values to try, up to the first 0 */
    bool later_is_better;                /* so a value is taken even if it is a little slower */
} tuner_setting;

typedef struct {
    uint32_t of[TUNER_MAX_SETTINGS];
} tuner_choice;

typedef struct {
    instant deadline; /* of tuner_finish(); a solver adds the time that a trial takes to compile */
    tuner_choice given; /* by the plan */
    tuner_choice best;
    tuner_choice trial; /* to be timed next, while it is running */
    bool running;

    /* The rest is not the solver's. */
    bool may_time, out_of_time;
    tuner_setting settings[TUNER_MAX_SETTINGS];
    const algorithm *alg;
    const device *dev;
    const char *cache_dir;
    char *folder, *path; /* of the kept result */
    size_t step;         /* which of all settings' values is being tried */
    unsigned attempts;   /* at that one, in earlier starts */
    int turn;            /* at the folder, which only one GPU has at a time; or -1 */
    double top_rate;     /* of `best` */
    double tried_rate;   /* of the step's value, while `best` is timed again; else 0 */
} tuner;

/* Reads options->plan, whose settings stay as they are given. `settings` are TUNER_MAX_SETTINGS, or
 * end at one without a name. To be closed after a failure too. */
bool tuner_open(tuner *t, const tuner_setting *settings, const algorithm *alg, const device *dev,
                const solver_options *options, opencl_fault *fault);
void tuner_close(tuner *t);

/* Takes the result that was kept for these kernels in about this much memory, or else begins to
 * run. If another GPU is at that, this one keeps nothing. Call it before solver_open() returns.
 * A CPU keeps the solver's own choices. */
void tuner_start(tuner *t, const char *source, uint64_t memory_bytes);

/* Takes the rate of `trial`, and moves on. */
void tuner_judge(tuner *t, double rate);

/* For a solver that cannot mine meanwhile: times the trials, for about a minute. While one
 * GPU of a model does this, the others wait for its result. */
void tuner_finish(tuner *t, double (*rate_of)(void *context, const tuner_choice *trial),
                  void *context);

/* Writes the choice as a plan would give it, and returns `text`. */
char *tuner_format(const tuner *t, const tuner_choice *choice, char text[TUNER_TEXT_SIZE]);
