/* The running controller: its parts, joined on one loop. */
#pragma once

#include "controller/config/config.h"

/* Runs until SIGTERM or SIGINT, reading `path` again at SIGHUP. Frees `cfg`, which came from that
 * file, and returns the exit status. */
int controller_run(const char *path, config *cfg);
