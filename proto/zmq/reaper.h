/* Closes the connections to a port that ZeroMQ would keep for ever: those that hold no session, and
 * those that send a message without end, of which ZeroMQ stores every frame until the last comes.
 * It reports neither, so the reaper walks the process's descriptors and asks the kernel. */
#pragma once

#include <stddef.h>
#include <sys/socket.h>

#include "common/error.h"

enum {
    REAPER_TICK_MS = 100,
    REAPER_IDLE_TICKS = 300,       /* ticks; so a stall of our own is held against nobody */
    REAPER_MAX_HELD = 1024 * 1024, /* bytes that were read from a connection and not passed on */
};

typedef struct reaper reaper;

/* Called for each connection that was closed. `why` continues a sentence that names the peer. */
typedef void reaper_report(void *context, const char *address, const char *why);

/* Watches the connections that are accepted at that IPv4 or IPv6 address and port. */
reaper *reaper_open(const struct sockaddr_storage *bound, reaper_report *report, void *context,
                    error *err);

/* Clears the pointer, which may be NULL. */
void reaper_close(reaper **r);

/* Whether the descriptor is one of those connections. */
bool reaper_is_peer(const reaper *r, int descriptor);

/* A frame of that size has been passed on. A descriptor below 0 is ignored, here and next. */
void reaper_count(reaper *r, int descriptor, size_t size);

/* The connection has a session. */
void reaper_note_session(reaper *r, int descriptor);

/* Visits each connection within 50 ticks, and all at once when the process's memory has grown. */
void reaper_tick(reaper *r);
