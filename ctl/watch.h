/* rookeryctl status --watch. */
#pragma once

#include <stdbool.h>

/* Shows the status again and again, through the controller's restarts. SIGINT and SIGTERM end the
 * process with status 0. Returns the exit status if the first attempt or the output fails. */
int watch_status(const char *state_dir, bool json);
