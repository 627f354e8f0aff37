/* The routes that change the fleet. Each acts at once, and answers when the change is on the disk,
 * with a text for the operator. The context is a status_sources. */
#pragma once

#include "controller/http/status.h"

/* For a route that has made a change: logs what it `said`, and says it once the ledger has it. */
http_reply control_confirm(const status_sources *from, http_request *request, const error *said);
http_reply control_refuse(unsigned status, error *why);

/* NULL, with the cause, for an unknown name. */
rig *control_find_rig(fleet *f, const char *name, error *err);

http_reply control_forget(void *context, http_request *request);
http_reply control_reload(void *context, http_request *request);
http_reply control_rename(void *context, http_request *request);
http_reply control_replace(void *context, http_request *request);
http_reply control_revoke(void *context, http_request *request);
http_reply control_rotate(void *context, http_request *request);
