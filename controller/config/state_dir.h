/* The directory that holds a controller's keys, ledger and control socket. */
#pragma once

#include <sys/un.h>

#include "common/error.h"

#define DEFAULT_STATE_DIR "/var/lib/rookery"

/* Makes the directory if it is missing, and locks it against a second controller. Returns the
 * descriptor that holds the lock until it is closed or the process ends; or -1. */
int state_dir_claim(const char *path, error *err);

/* Call it when the start is over. The lock's file then takes some room, which the next claim frees
 * for the files that a start makes, should the disk be full by then. */
void state_dir_hold_room(int lock);

/* Fills in the address of the control socket. A socket's path has at most 107 bytes, so the address
 * leads through a descriptor of the directory: it is returned, for the caller to close after
 * bind() or connect(). Returns -1 on failure. */
int state_dir_socket(const char *path, struct sockaddr_un *address, error *err);
