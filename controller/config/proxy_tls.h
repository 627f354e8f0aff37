/* The pool keys that say how a connection gets there and whose key it must find: `proxy` and `pin`.
 */
#pragma once

#include "controller/config/address.h"

enum { SOCKS_TEXT_SIZE = 256, MOST_PINS = 4, PIN_SIZE = sizeof "sha256//" + 44 };

typedef struct {
    endpoint proxy; /* its port is 0 for none */
    char proxy_user[SOCKS_TEXT_SIZE], proxy_password[SOCKS_TEXT_SIZE];
    char pins[MOST_PINS * PIN_SIZE]; /* as libcurl takes them; empty for none */
} passage;

/* Their messages are worded as those of address.h. */
bool passage_set_proxy(passage *way, const char *text, error *err);
bool passage_add_pin(passage *way, const char *text, error *err);

bool passage_equals(const passage *a, const passage *b);
