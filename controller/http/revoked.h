/* The revoked keys in full, so that another controller can be told them. */
#pragma once

#include "controller/http/http.h"

/* Its context is a status_sources. */
http_reply revoked_answer(void *context, http_request *request);
