/* What other tools fill in before their miner starts, such as %WORKER_NAME%. Here it would reach
 * the pool as it is. A message continues a sentence that names the key. */
#pragma once

#include "common/error.h"

bool placeholder_check_user(const char *user, error *err);

/* A password may look like anything, so this knows only the usual ones. */
bool placeholder_check_password(const char *password, error *err);
