/* The table of routes, and those of them that give the status. */
#pragma once

#include "controller/api/http.h"
#include "controller/shares/intake.h"

/* The context of the routes. */
typedef struct {
    const config *config;
    const intake *intake; /* and through it the pools, the fleet, the ledger and the faults */
    instant started;
} status_sources;

enum { STATUS_ROUTE_COUNT = 13 };

extern const http_route status_routes[STATUS_ROUTE_COUNT];
