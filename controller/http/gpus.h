/* The routes that release and forget a rig's cards. The context is a status_sources. */
#pragma once

#include "controller/http/http.h"

http_reply gpus_release(void *context, http_request *request);
http_reply gpus_forget(void *context, http_request *request);
