/* JSON-RPC to a node over HTTP and HTTPS: each line sent is one POST, and each reply comes back as
 * one line. Call curl_global_init() first. */
#pragma once

#include <uv.h>

#include "controller/upstream/connection.h"

enum { MAX_POSTS = 8 }; /* of one channel at once; a dcrd serves ten clients */

/* The loop keeps running until every channel has been hung up and its requests have ended. */
transport http_transport(uv_loop_t *loop);
