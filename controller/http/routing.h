/* What routing knows of each pool and each connected GPU, from which another configuration's
 * routes can be worked out. */
#pragma once

#include "controller/http/http.h"

/* Its context is a status_sources. */
http_reply routing_answer(void *context, http_request *request);
