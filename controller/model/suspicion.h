/* Notices a GPU that proves less work than it claims, as one does that an overclock makes lose
 * solutions. Finds come at random, so this weighs the evidence as it arrives (Page's CUSUM test):
 * `score` is the log of how much likelier the recent finds are if 30 % are lost than if none is. */
#pragma once

#include <stdbool.h>

/* Within this many expected finds, at least 95 % of the cards that lose 30 % are found slow. */
enum { FINDS_TO_NOTICE = 600 };

/* Starts zeroed. */
typedef struct {
    double score;
    bool slow; /* from when the score reaches its limit until it is back at 0 */
} suspicion;

/* The work that counts as one find: that of a real one, or more if they come very fast. */
double suspicion_unit(double work_per_find, double claimed_rate);

/* Both are in such units, and need not be whole. */
void suspicion_claim(suspicion *s, double expected);
void suspicion_prove(suspicion *s, double found);
