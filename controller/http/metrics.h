/* /metrics, in Prometheus's text format. docs/monitoring.md lists the names, which never change. */
#pragma once

#include "controller/http/http.h"

/* GPUs beyond this many count in the farm's series, but have none of their own. */
enum { MOST_LISTED_GPUS = 2048 };

/* The context is a status_sources. */
http_reply metrics_answer(void *context, http_request *request);
