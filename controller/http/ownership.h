/* The operator gives a rig to another owner. */
#pragma once

#include "controller/http/http.h"

/* Its context is a status_sources. */
http_reply ownership_change(void *context, http_request *request);
