/* Pool connections over TCP and TLS, through libcurl. Call curl_global_init() first. */
#pragma once

#include <uv.h>

#include "controller/upstream/connection.h"

enum { MAX_UNSENT_BYTES = 1024 * 1024 };

/* The loop keeps running until every channel has been hung up and has closed. */
transport tcp_transport(uv_loop_t *loop);
