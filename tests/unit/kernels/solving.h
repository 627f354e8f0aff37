/* Calls of a solver that fail the test, with the solver's own message, when they do. */
#pragma once

#include "kernels/solver.h"

/* Closes the one that `s` holds, if any, and puts a new one there. */
void solving_open(solver **s, const algorithm *alg, const device *dev, solver_options options);

solver_progress solving_step(solver *s, solution_sink sink);

/* Searches the whole lease. */
solver_progress solving_search(solver *s, const lease *work, solution_sink sink);
