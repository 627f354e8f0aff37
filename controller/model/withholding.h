/* Notices a rig that sends the finds which earn it credit, and keeps back those that the pool pays
 * for. Both targets give the chance that a find is of the second kind. As in suspicion.h, `score`
 * is the log of how much likelier the recent finds are if half of those are kept back. */
#pragma once

#include <stdbool.h>

/* Starts zeroed. */
typedef struct {
    double score;
    bool suspected; /* from when the score reaches its limit until it is back at 0 */
} withholding;

/* For a valid find that had this chance of meeting the pool's target. */
void withholding_note(withholding *w, double chance, bool met);
