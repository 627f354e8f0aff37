/* The routes that pause and resume GPUs, and the pauses as the status lists them. The context is a
 * status_sources. */
#pragma once

#include "controller/frontend/agents.h"
#include "controller/http/http.h"

http_reply pausing_pause(void *context, http_request *request);
http_reply pausing_resume(void *context, http_request *request);

json_t *pausing_describe(fleet *f);
