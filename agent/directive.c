#include "agent/directive.h"

#include <string.h>

#include "agent/settings.h"
#include "common/memory.h"

/* A value that a worker would refuse is brought within its bounds. */
static directive read_setting(const Wire__Setting *given) {
    duration launch_time = MIN(MAX(given->launch_us, SHORTEST_LAUNCH), LONGEST_LAUNCH);
    return (directive){.disabled = given->disabled,
                       .quarantined = given->quarantined,
                       .memory_cap = given->memory_bytes,
                       .launch_time = given->launch_us ? launch_time : 0,
                       .max_temperature = given->max_temperature};
}

static void replace(directives *d, const device_list *list, Wire__Setting *const *given,
                    size_t count, uint32_t start_interval_ms) {
    *d = (directives){.start_interval = start_interval_ms * MILLISECOND};
    for (size_t i = 0; i < count; i++) {
        for (size_t at = 0; at < list->count; at++) {
            if (strcmp(list->items[at].id, given[i]->device) == 0)
                d->devices[at] = read_setting(given[i]);
        }
    }
}

void directives_take(directives *d, const device_list *list, const Wire__Down *message) {
    if (message->body_case == WIRE__DOWN__BODY_WELCOME)
        replace(d, list, message->welcome->settings, message->welcome->n_settings,
                message->welcome->start_interval_ms);
    else if (message->body_case == WIRE__DOWN__BODY_PULSE)
        replace(d, list, message->pulse->settings, message->pulse->n_settings,
                message->pulse->start_interval_ms);
}
