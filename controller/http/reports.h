/* The routes that read the ledger. They do so on another thread, with a connection of their own. */
#pragma once

#include "controller/http/http.h"

/* `context` is a status_sources. */
http_reply reports_losses(void *context, http_request *request);
http_reply reports_rates(void *context, http_request *request);
