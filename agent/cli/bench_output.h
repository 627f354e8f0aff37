/* The forms in which `rookery-agent bench` shows a GPU's benchmark. */
#pragma once

#include <stdio.h>

#include "agent/worker/benchmark.h"

/* These two are for a benchmark that has not failed. */
void bench_print_text(const benchmark *b);
void bench_print_json(const benchmark *b);

/* A table in Markdown. `problem` is NULL if the GPU's results were right; such a row is also
 * logged. */
void bench_write_heading(FILE *out);
void bench_write_row(FILE *out, const benchmark *b, const char *problem);
