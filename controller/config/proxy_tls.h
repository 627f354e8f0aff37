/* A pool's `proxy` and `pin`: how a connection gets there, and whose key it must find. */
#pragma once

#include "controller/config/address.h"

enum { SOCKS_TEXT_SIZE = 256, MAX_PINS = 4, PIN_SIZE = sizeof "sha256//" + 44 };

typedef struct {
    host_port proxy; /* its port is 0 for none */
    char proxy_user[SOCKS_TEXT_SIZE], proxy_password[SOCKS_TEXT_SIZE];
    char pins[MAX_PINS * PIN_SIZE]; /* as libcurl takes them; empty for none */
} proxy_tls;

/* Their messages are worded as those of address.h. */
bool proxy_tls_set_proxy(proxy_tls *settings, const char *text, error *err);
bool proxy_tls_add_pin(proxy_tls *settings, const char *text, error *err);

bool proxy_tls_equals(const proxy_tls *a, const proxy_tls *b);
