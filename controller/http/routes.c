#include "controller/http/routes.h"

#include "common/memory.h"
#include "controller/http/control.h"
#include "controller/http/gpus.h"
#include "controller/http/metrics.h"
#include "controller/http/ownership.h"
#include "controller/http/pausing.h"
#include "controller/http/reports.h"
#include "controller/http/revoked.h"
#include "controller/http/routing.h"

static const http_route routes[] = {
    {"GET", "/api/v1/status", status_answer},
    {"GET", "/api/v1/losses", reports_losses},
    {"GET", "/api/v1/rates", reports_rates},
    {"GET", "/api/v1/revoked", revoked_answer},
    {"GET", "/api/v1/routing", routing_answer},
    {"GET", "/metrics", metrics_answer},
    {"GET", "/healthz", status_health},
    {"GET", "/readyz", status_readiness},
    {"POST", "/api/v1/gpu/forget", gpus_forget},
    {"POST", "/api/v1/gpu/release", gpus_release},
    {"POST", "/api/v1/pause", pausing_pause},
    {"POST", "/api/v1/reload", control_reload},
    {"POST", "/api/v1/resume", pausing_resume},
    {"POST", "/api/v1/rig/forget", control_forget},
    {"POST", "/api/v1/rig/own", ownership_change},
    {"POST", "/api/v1/rig/rename", control_rename},
    {"POST", "/api/v1/rig/replace", control_replace},
    {"POST", "/api/v1/rig/revoke", control_revoke},
    {"POST", "/api/v1/token/rotate", control_rotate},
};

http_server *routes_open(uv_loop_t *loop, status_sources *from, error *err) {
    return http_open(loop, from->config, routes, COUNT_OF(routes), from, err);
}
