/* `rookeryctl report --energy`. */
#pragma once

#include "controller/reports/listing.h"
#include "controller/reports/view.h"

/* Prints it on standard output. The view must not be by pool. */
bool energy_report_print(const char *state_dir, const selection *which, const view *by,
                         listing_format format, error *err);
