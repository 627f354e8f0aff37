/* Closes the connections to a port that ZeroMQ would keep for ever: those that hold no session, and
 * those that send a message without end, of which ZeroMQ stores every frame until the last comes.
 * It tells of neither, so the porter walks the process's descriptors and asks the kernel. */
#pragma once

#include <stddef.h>
#include <sys/socket.h>

#include "common/error.h"

enum {
    PORTER_TICK_MS = 100,
    PORTER_PATIENCE = 300,          /* ticks; so a stall of our own is held against nobody */
    PORTER_MOST_HELD = 1024 * 1024, /* bytes that were read from a connection and not passed on */
};

typedef struct porter porter;

/* Told of each connection that was closed. `why` continues a sentence that names the peer. */
typedef void porter_report(void *context, const char *address, const char *why);

/* Watches the connections that are accepted at that IPv4 or IPv6 address and port. */
porter *porter_open(const struct sockaddr_storage *home, porter_report *report, void *context,
                    error *err);

/* Clears the pointer, which may be NULL. */
void porter_close(porter **p);

/* A frame of that size has been passed on. A descriptor below 0 is ignored, here and next. */
void porter_count(porter *p, int descriptor, size_t size);

/* The connection has a session. */
void porter_vouch(porter *p, int descriptor);

/* Visits each connection within 50 ticks, and all at once when the process's memory has grown. */
void porter_tick(porter *p);
