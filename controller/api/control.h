/* The routes that change the fleet. Each acts at once, and answers when the change is on the disk,
 * with a text for the operator. The context is a status_sources. */
#pragma once

#include "controller/api/http.h"

http_reply control_forget(void *context, http_request *request);
http_reply control_rename(void *context, http_request *request);
http_reply control_replace(void *context, http_request *request);
http_reply control_revoke(void *context, http_request *request);
http_reply control_rotate(void *context, http_request *request);
