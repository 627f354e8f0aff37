/* Checks the farm, and posts the news to the webhook: one message at a time, off the loop, and
 * again until it is taken. What has been sent is kept in the state directory's file `alerts`. Call
 * curl_global_init() first. */
#pragma once

#include <uv.h>

#include "controller/reports/farm_view.h"

typedef struct watchman watchman;

/* `farm` and `failures` must outlast it, and `cfg` last until watchman_configure() gives another.
 */
watchman *watchman_open(uv_loop_t *loop, const config *cfg, const farm_view *farm,
                        faults *failures);
void watchman_configure(watchman *w, const config *cfg);

/* Call it several times a second. */
void watchman_tick(watchman *w, instant now);

/* The loop must run on to free it, for up to a second while a message is under way. */
void watchman_close(watchman *w);
