/* Where a controller listens: tcp://HOST:PORT. */
#pragma once

#include <stdint.h>
#include <sys/socket.h>

#include "common/error.h"

enum { CONTROLLER_DEFAULT_PORT = 7420, NUMERIC_ADDRESS_SIZE = 96 };

typedef struct {
    char host[256]; /* a name or an address, without brackets */
    uint16_t port;
    char url[280]; /* in full, for logs and stored files */
} controller_address;

/* Also takes it without the scheme or the port, with a trailing slash or stray spaces, and an IPv6
 * address in brackets. The message continues a sentence that names the value. */
bool controller_address_parse(const char *text, controller_address *out, error *err);

/* Writes an IPv4 or IPv6 address, with this port, in the form that ZeroMQ takes without a lookup.
 * Returns `text`. */
char *numeric_address_format(const struct sockaddr *address, uint16_t port,
                             char text[NUMERIC_ADDRESS_SIZE]);
