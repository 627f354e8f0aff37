/* A subcommand's results on standard output, and its failure in the log. */
#pragma once

#include <jansson.h>

#include "common/error.h"

/* Prints the value on one line at once, and releases it. */
void output_json(json_t *value);

/* Logs the message, and returns EXIT_FAILED. */
int output_failure(const error *err);

/* The exit status: a failure too when some of the output could not be written. */
int output_status(bool done);
