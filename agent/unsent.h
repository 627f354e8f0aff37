/* The solutions that no controller had acknowledged when the agent stopped. They wait for its next
 * start in the state directory's file `solutions`. */
#pragma once

#include "agent/supervisor.h"

/* Writes the file, if any solution waits. `instance` is the Hello's. */
void unsent_save(const rig_description *rig, uint64_t instance, outbox *box);

/* Moves the file's solutions to the outbox. */
void unsent_load(const rig_description *rig, outbox *box);
