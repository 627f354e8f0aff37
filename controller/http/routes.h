/* Every route of the HTTP API. */
#pragma once

#include "controller/http/status.h"

/* Serves them, as http_open() does. `from` must outlast the server. */
http_server *routes_open(uv_loop_t *loop, status_sources *from, error *err);
