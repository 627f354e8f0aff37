/* Requests to the running controller, through its control socket. */
#pragma once

#include <jansson.h>

#include "common/error.h"

/* The route's reply, for the caller to json_decref(); or NULL. */
json_t *client_get(const char *state_dir, const char *route, error *err);

/* Whether the route answers with success. */
bool client_probe(const char *state_dir, const char *route, error *err);

/* Posts to the route, with `parameters` as its query: names and values in turn, ended by NULL. A
 * NULL value is left out. Returns the answer, for the caller to free; or NULL. */
char *client_post(const char *state_dir, const char *route, const char *const *parameters,
                  error *err);

/* A member of a reply; empty when it is missing, as from another release. */
const char *text_at(const json_t *object, const char *key);
