/* Conflux's Octopus: Ethash with pages of 256 bytes, behind a polynomial that 32 nonces share.
 * Solutions carry no mix. The height is what Conflux calls the epoch number. */
#pragma once

#include "pow/epoch.h"

/* The algorithms' `variant`, and their places in the list. The toy has the same rules and a dataset
 * of a quarter of a megabyte, for tests and for practice on a CPU. */
enum { OCTOPUS, OCTOPUS_TOY, OCTOPUS_VARIANTS };

extern const algorithm octopus_algorithms[OCTOPUS_VARIANTS];
