/* Notices a GPU that loses solutions, and a rig that cheats. Solutions come at random, so this
 * weighs the evidence for a suspicion as it arrives (Page's CUSUM test). */
#pragma once

#include <stdbool.h>

/* Starts zeroed. */
typedef struct {
    double score;   /* the log of how much likelier the recent solutions are if it is true */
    bool suspected; /* from when the score reaches its limit until it is back at 0 */
} evidence;

void evidence_add(evidence *e, double log_ratio);

/* That a GPU is slow: it loses 30 % of what it claims, as after too high an overclock. At least
 * 95 % of such GPUs are noticed within this many expected solutions. */
enum { SOLUTIONS_TO_NOTICE = 600 };

/* The work that counts as one solution: that of a real one, or more if they come very fast. */
double evidence_unit(double work_per_solution, double claimed_rate);

/* Both are in such units, and need not be whole. */
void evidence_add_claim(evidence *slow, double expected);
void evidence_add_proof(evidence *slow, double found);

/* That a rig keeps back half of the solutions that the pool pays for. Call it for a valid one that
 * had this chance of meeting the pool's target. */
void evidence_add_score(evidence *withholding, double chance, bool met);
