/* Checks the farm, and posts the news to the webhook: one message at a time, off the loop, and
 * again until it is taken. What has been sent is kept in the state directory's file `alerts`. Call
 * curl_global_init() first. */
#pragma once

#include <uv.h>

#include "controller/reports/farm_view.h"

typedef struct alert_notifier alert_notifier;

/* `farm` and `failures` must outlast it, and `cfg` last until notifier_configure() gives another.
 */
alert_notifier *notifier_open(uv_loop_t *loop, const config *cfg, const farm_view *farm,
                              faults *failures);
void notifier_configure(alert_notifier *w, const config *cfg);

/* Call it several times a second. */
void notifier_tick(alert_notifier *w, instant now);

/* The loop must run on to free it, for up to a second while a message is under way. */
void notifier_close(alert_notifier *w);
