#include "tests/unit/kernels/solving.h"

#include "tests/unit/support.h"

void solving_open(solver **s, const algorithm *alg, const device *dev, solver_options options) {
    error err;
    solver_close(s);
    *s = solver_open(alg, dev, &options, &err);
    if (!*s)
        fail_msg("%s", err.text);
}

solver_progress solving_step(solver *s, solution_sink sink) {
    error err;
    if (!solver_step(s, &sink, &err))
        fail_msg("%s", err.text);
    return solver_get_progress(s);
}

solver_progress solving_search(solver *s, const lease *work, solution_sink sink) {
    assert_true(solver_add(s, work));
    while (!solving_step(s, sink).idle)
        continue;
    return solver_get_progress(s);
}
