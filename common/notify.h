/* Tells systemd of a service's life, as sd_notify(3) does. Without systemd these do nothing. */
#pragma once

#include "common/clock.h"

/* Starts zeroed, which is a service that nobody watches. */
typedef struct {
    char address[108];
    duration interval; /* between signs of life; 0 for none */
    instant due;
} service_notifier;

/* Takes systemd's variables out of the environment, so that no child speaks for the service. Call
 * it before any thread starts. */
service_notifier notify_open(void);

void notify_ready(const service_notifier *n);
void notify_stopping(const service_notifier *n);

/* Call it from the service's loop, at least once a second. */
void notify_alive(service_notifier *n, instant now);
