/* Where a controller listens: tcp://HOST:PORT. */
#pragma once

#include <stdint.h>
#include <sys/socket.h>

#include "common/error.h"

enum { ENDPOINT_USUAL_PORT = 7420, ENDPOINT_TEXT_SIZE = 96 };

typedef struct {
    char host[256]; /* a name or an address, without brackets */
    uint16_t port;
} endpoint;

/* Also takes it without the scheme or the port, with a trailing slash or stray spaces, and an IPv6
 * address in brackets. The message continues a sentence that names the value. */
bool endpoint_parse(const char *text, endpoint *out, error *err);

/* Writes an IPv4 or IPv6 address, with this port, in the form that ZeroMQ takes without a lookup.
 * Returns `text`. */
char *endpoint_format(const struct sockaddr *address, uint16_t port, char text[ENDPOINT_TEXT_SIZE]);
