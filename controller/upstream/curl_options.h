/* How libcurl reaches a pool or a node, for both transports. */
#pragma once

#include <curl/curl.h>
#include <stdatomic.h>

#include "controller/config/config.h"

/* What one transfer shares with libcurl. It must outlast the handle. */
typedef struct {
    atomic_bool abandoned; /* ends the transfer within a second */
    char reason[CURL_ERROR_SIZE];
} reach_watch;

/* Sets the address, the proxy and whom to trust. The handle keeps no pointer into `pool`. */
void reach_prepare(CURL *curl, const pool_config *pool);

void reach_watch_over(CURL *curl, reach_watch *watch);

/* Words a failure for the operator. */
void reach_explain(const reach_watch *watch, url_scheme scheme, const char *doing, CURLcode code,
                   error *reason);
