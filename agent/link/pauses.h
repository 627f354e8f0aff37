/* The pauses that each controller has put on this rig's GPUs. They outlast its session, and in the
 * state directory's file `pauses` a restart, so that a failover starts no paused GPU. */
#pragma once

#include "agent/link/failover.h"
#include "kernels/opencl/device.h"
#include "proto/message.h"

typedef struct pause_store pause_store;

/* Reads the file, and drops the pauses of any other controller. Both lists must outlast it; the
 * second may grow. */
pause_store *pause_store_open(const char *state_dir, const controller_list *controllers,
                              const device_table *devices);
void pause_store_close(pause_store **store);

/* Replaces that controller's pauses. This and the next return whether anything changed. */
bool pause_store_replace(pause_store *store, size_t controller, Wire__Pause *const *pauses,
                         size_t count);

/* Ends that controller's pauses of the GPUs with these ids. */
bool pause_store_lift(pause_store *store, size_t controller, char *const *ids, size_t count);

/* That controller's pause of the GPU, or NULL. It lasts until the next change. */
const Wire__Pause *pause_store_get(const pause_store *store, size_t controller, const char *id);

/* Whether any controller has paused it. */
bool pause_store_covers(const pause_store *store, const char *id);
