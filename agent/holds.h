/* The pauses that each controller has put on this rig's devices. They outlast its session, and in
 * the state directory's file `pauses` a restart, so that a failover starts no paused card. */
#pragma once

#include "agent/supervisor.h"
#include "proto/message.h"

typedef struct holds holds;

/* Reads the file, and drops the pauses of any controller that `rig` lacks. Both arguments must
 * outlast it; the list may grow. */
holds *holds_open(const rig_description *rig, const device_list *devices);
void holds_close(holds **h);

/* Replaces that controller's pauses. This and the next return whether anything changed. */
bool holds_take(holds *h, size_t controller, Wire__Pause *const *pauses, size_t count);

/* Ends that controller's pauses of the devices with these ids. */
bool holds_lift(holds *h, size_t controller, char *const *devices, size_t count);

bool holds_cover(const holds *h, const char *id);

/* That controller's pause of the device, or NULL. It lasts until the next change. */
const Wire__Pause *holds_find(const holds *h, size_t controller, const char *id);
