/* The HTTP server's listening sockets. Each function returns a descriptor, or -1. */
#pragma once

#include "controller/config/address.h"

int listener_open_tcp(const host_port *at, error *err);

/* Replaces the socket of an earlier start, so the directory must be claimed. */
int listener_open_control(const char *state_dir, error *err);
