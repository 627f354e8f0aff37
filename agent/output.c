#include "agent/output.h"

#include <stdio.h>

#include "common/log.h"

void output_json(json_t *value) {
    json_dumpf(value, stdout, JSON_REAL_PRECISION(6));
    json_decref(value);
    putchar('\n');
    fflush(stdout);
}

int output_failure(const error *err) {
    log_error("%s", err->text);
    return EXIT_FAILED;
}

int output_status(bool done) {
    if (fflush(stdout) == 0 && !ferror(stdout))
        return done ? EXIT_DONE : EXIT_FAILED;
    log_error("cannot write the results to standard output");
    return EXIT_FAILED;
}
