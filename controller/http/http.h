/* The HTTP server: read-only on TCP, and in full on the state directory's control socket. It runs
 * on the loop and never waits for a client. */
#pragma once

#include <jansson.h>
#include <uv.h>

#include "controller/config/config.h"

enum {
    HTTP_DONE = 200,
    HTTP_ACCEPTED = 202,
    HTTP_BAD_REQUEST = 400,
    HTTP_NOT_FOUND = 404,
    HTTP_CONFLICT = 409,
    HTTP_FAILED = 500,
};

typedef struct http_reply http_reply;
typedef struct http_request http_request;

/* Runs on another thread, so it may touch only the snapshot, which it frees. */
typedef http_reply http_renderer(void *snapshot);

struct http_reply {
    unsigned status;
    const char *content_type;
    char *body;        /* text, which the server frees */
    const char *allow; /* with status 405 */
    http_renderer *render;
    void *snapshot;
};

/* `answer` runs on the loop, so it must be quick. A GET route also answers HEAD, and no other
 * method is served over TCP. */
typedef struct {
    const char *method, *path;
    http_reply (*answer)(void *context, http_request *request);
} http_route;

typedef struct http_server http_server;

/* Listens on cfg->http, and on the control socket of cfg->state_dir, which must be claimed. The
 * routes must outlast the server. Run the loop once more after a failure, as after http_close(). */
http_server *http_open(uv_loop_t *loop, const config *cfg, const http_route *routes,
                       size_t route_count, void *context, error *err);

/* Drops every client. The loop must run once more to free the server. */
void http_close(http_server *server);

/* For a reply that grows with the farm, and would hold the loop up. */
http_reply http_later(http_renderer *render, void *snapshot);

/* A parameter of the query, or NULL. It lasts until the reply. */
const char *http_parameter(const http_request *request, const char *name);

/* Whether that parameter is 1. */
bool http_flag(const http_request *request, const char *name);

/* For a reply that http_finish() gives on a later turn of the loop, after http_close() too. */
http_reply http_pending(void);
void http_finish(http_request *request, http_reply reply);

/* Copies the text. */
http_reply http_text(unsigned status, const char *text);

/* Takes the caller's reference. */
http_reply http_json(unsigned status, json_t *value);
