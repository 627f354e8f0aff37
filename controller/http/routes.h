/* Every route of the HTTP API, and the dashboard's files. */
#pragma once

#include "controller/commands/commands.h"
#include "controller/http/views.h"

typedef struct {
    const farm_view *farm;
    const command_target *commands;
} route_context;

/* Its context is a route_context. */
http_handler routes_answer;
