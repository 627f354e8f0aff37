/* The routes that give the status. */
#pragma once

#include "controller/http/http.h"
#include "controller/shares/intake.h"

/* The context of the routes. */
typedef struct {
    const config *config;
    const intake *intake; /* and through it the pools, the fleet, the ledger and the faults */
    instant started;
    bool (*reload)(void *context, error *err); /* reads the configuration again */
    void *context;
} status_sources;

http_reply status_answer(void *context, http_request *request);
http_reply status_health(void *context, http_request *request);
http_reply status_readiness(void *context, http_request *request);
