/* Requests to the running controller, through its control socket. */
#pragma once

#include <jansson.h>

#include "common/error.h"

/* The route's reply, for the caller to json_decref(); or NULL. */
json_t *client_get(const char *state_dir, const char *route, error *err);
